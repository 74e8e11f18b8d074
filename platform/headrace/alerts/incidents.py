"""What has been announced and what is still to be sent. This is the sensor's cursor."""

import time
from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, Field, field_validator

_LONGEST_CAUSE = 1500

Kind = Literal[
    "files", "stale", "lag", "model", "run", "rejects", "code", "budget", "slot", "fit", "volume", "filled"
]


class Alert(BaseModel):
    state: Literal["Failed", "Stale", "Recovered", "Succeeded"]
    subject: str
    country: str = "all"
    owner: str
    cause: str
    # Under the UI's address.
    page: str

    @field_validator("cause")
    @classmethod
    def _shortened(cls, cause: str) -> str:
        text = cause.encode(errors="backslashreplace").decode()
        return text if len(text) <= _LONGEST_CAUSE else text[: _LONGEST_CAUSE - 1] + "…"


class Incident(BaseModel):
    alert: Alert
    announced_at: float = Field(default_factory=time.time)
    failed_files: int = 0
    # Some of those files, to tell one that is being tried again from one that is mended.
    paths: list[str] = []


class Incidents(BaseModel):
    open: dict[str, Incident] = {}
    unsent: list[Alert] = []
    # The last run event that was read, and until there is one, the time to read from.
    after_event: int | None = None
    since: float = Field(default_factory=lambda: time.time() - 3600)

    def of(self, kind: Kind) -> dict[str, Incident]:
        return {found.alert.subject: found for key, found in self.open.items() if key.startswith(f"{kind}:")}

    def announce(self, kind: Kind, incident: Incident) -> None:
        self.open[f"{kind}:{incident.alert.subject}"] = incident
        self.unsent.append(incident.alert)

    def begin(self, kind: Kind, alert: Alert) -> None:
        if alert.subject not in self.of(kind):
            self.announce(kind, Incident(alert=alert))

    def end(self, kind: Kind, subject: str, how: str, page: str) -> None:
        if incident := self.open.pop(f"{kind}:{subject}", None):
            self.unsent.append(
                incident.alert.model_copy(update={"state": "Recovered", "cause": how, "page": page})
            )

    def follow(
        self,
        kind: Kind,
        alerts: list[Alert],
        how: str,
        page_of: Callable[[Alert], str] = lambda alert: alert.page,
    ) -> None:
        """Opens an incident for each alert, and ends all others of the kind."""
        subjects = {alert.subject for alert in alerts}
        for subject, incident in sorted(self.of(kind).items()):
            if subject not in subjects:
                self.end(kind, subject, how, page_of(incident.alert))
        for alert in alerts:
            self.begin(kind, alert)

    def forget(self, kind: Kind, subject: str) -> None:
        del self.open[f"{kind}:{subject}"]
