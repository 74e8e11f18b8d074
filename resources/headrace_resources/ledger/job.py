"""What the ledger knows about one landing path."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Status(StrEnum):
    IN_QUEUE = "IN_QUEUE"
    PROCESSING = "PROCESSING"
    SUCCESS = "SUCCESS"
    FAILURE = "FAILURE"


@dataclass(frozen=True)
class Version:
    """One good version of a file, as it lies in the lake."""

    # Its path in the lake, which also identifies it.
    key: str
    source: str
    day: str
    content_hash: str
    settings: str
    # Good rows and rejected rows, by country.
    rows: dict[str, int]
    rejected: dict[str, int]
    # What the reader saw of the file's fields, for the drift check. Empty once that has run.
    profile: dict[str, Any] = field(default_factory=dict)

    @property
    def countries(self) -> set[str]:
        return self.rows.keys() | self.rejected.keys()


@dataclass(frozen=True)
class Job:
    """The job for a path's newest content, and the last good version, which outlives a failed one."""

    path: str
    source: str
    country: str
    day: str
    size: int = 0
    stamp: str = ""
    settings: str = ""
    status: Status = Status.IN_QUEUE
    # Since it was queued. The only count by which a file is given up.
    attempts: int = 0
    # These two choose its next worker: how often Spot let it down, and the memory that was too little.
    interruptions: int = 0
    outgrown_gib: int | None = None
    error: str | None = None
    # What the error quotes from the file. Only the terminal shows it.
    error_values: str | None = None
    # The failure was not the content's fault, so another run may succeed.
    retryable: bool = False
    owner: str | None = None
    lease_until: float = 0
    # The hash of the content last examined, good or bad.
    content_hash: str | None = None
    good: Version | None = None
    retracted: bool = False
    deleted: bool = False
    # The warehouse has not yet been told about this state.
    unloaded: bool = False
    queued_at: float = 0
    updated_at: float = 0
    # 0 until first stored; each write raises it by one.
    revision: int = 0

    @property
    def is_pending(self) -> bool:
        return self.status in (Status.IN_QUEUE, Status.PROCESSING)

    @property
    def is_failing(self) -> bool:
        return self.status is Status.FAILURE and not (self.deleted or self.retracted)

    def to_json(self) -> str:
        return json.dumps(vars(self) | {"good": self.good and vars(self.good)})

    @classmethod
    def from_json(cls, text: str) -> "Job":
        fields = json.loads(text)
        good = fields["good"] and Version(**fields["good"])
        return cls(**fields | {"status": Status(fields["status"]), "good": good})
