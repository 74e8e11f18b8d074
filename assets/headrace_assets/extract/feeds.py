"""A feed is one source's collection in one country. The ledger's notes say how far each has been read."""

import time
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from headrace_resources.config import Config
from headrace_resources.config.mongodb import MongoSettings
from headrace_resources.ledger import Ledger

if TYPE_CHECKING:
    from headrace_resources.mongodb import Collection


@dataclass(frozen=True)
class Feed:
    source: str
    country: str
    settings: MongoSettings
    # False for a log, whose rows outlive their documents.
    deletes: bool

    @property
    def key(self) -> tuple[str, str, str]:
        return ("extract", self.source, self.country)

    @property
    def name(self) -> str:
        return "/".join(self.key)

    def open(self) -> "AbstractContextManager[Collection]":
        from headrace_resources.mongodb import opened

        parts = (self.settings.uri, self.settings.database, self.settings.collection)
        return opened(*(part.replace("{country}", self.country) for part in parts))


def feeds(config: Config) -> list[Feed]:
    return [
        Feed(name, country, source.mongodb, deletes=source.shape != "log")
        for name, source in config.active_sources.items()
        if source.mongodb
        for country in source.countries(config.countries)
        if not source.per_country or country in (source.mongodb.countries or [source.country or country])
    ]


class Checkpoint(BaseModel, frozen=True):
    """It holds no resume token and no `_id`: both spell out an id that may have to be erased."""

    identity: str = ""
    # The next page's number and earliest day. Delivery order is all that orders a document's versions.
    page: int = 0
    day: str = ""
    # The stream goes on at this time, after so many events of that time: a transaction's all share one.
    at: int = 0
    seen: int = 0
    # While a snapshot is unfinished: its first page, and digests of the last ids that it has read.
    snapshot_from: int | None = None
    landmarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, ledger: Ledger, feed: Feed) -> "Checkpoint":
        return cls.model_validate_json(ledger.note(feed.name) or "{}")


class Health(BaseModel):
    """Apart from the checkpoint, so that it is written without the writer lock."""

    # When the lake last had all that the collection had; at first, when the feed was found.
    current_at: float = Field(default_factory=time.time)
    has_stream: bool = True
    error: str | None = None

    @classmethod
    def of(cls, ledger: Ledger, feed: Feed) -> "Health":
        return cls.model_validate_json(ledger.first_note(f"{feed.name}:health", cls().model_dump_json()))

    def save(self, ledger: Ledger, feed: Feed) -> None:
        ledger.set_note(f"{feed.name}:health", self.model_dump_json())

    @property
    def lag_seconds(self) -> float:
        return max(time.time() - self.current_at, 0)

    def lateness(self, settings: MongoSettings) -> str | None:
        allowed = settings.max_lag_minutes + (0 if self.has_stream else settings.snapshot_minutes)
        if (minutes := self.lag_seconds / 60) <= allowed:
            return None
        return f"It is {minutes:,.0f} minutes behind MongoDB{f': {self.error}' if self.error else '.'}"
