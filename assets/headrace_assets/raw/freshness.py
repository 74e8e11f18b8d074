"""When each raw table last got current data. The load notes it, so that reading it scans nothing."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from headrace_assets.lake.routing import UNDATED
from headrace_resources.config import Config
from headrace_resources.ledger import Job, Ledger
from headrace_resources.stored import Note

_FRESH = Note("fresh_as_of", dict[str, float], default=dict)
_DAY_SECONDS = 86400


@dataclass(frozen=True)
class Freshness:
    source: str
    country: str
    as_of: datetime
    hours: float
    is_stale: bool

    @property
    def as_text(self) -> str:
        return f"The newest data is of {self.as_of:%Y-%m-%d %H:%M} UTC"

    @property
    def age(self) -> str:
        return f"{self.as_text}, {self.hours:,.0f} hours ago."


def _as_of(job: Job) -> float:
    """Its arrival, if that was by the day after its delivery day. An older file is a backfill."""
    day_end = datetime.fromisoformat(job.day).replace(tzinfo=UTC).timestamp() + _DAY_SECONDS
    return job.queued_at if job.day == UNDATED or job.queued_at < day_end + _DAY_SECONDS else day_end


def note_arrivals(ledger: Ledger, loaded: Iterable[Job]) -> None:
    """Callers hold the writer lock. A failed rewrite brings nothing new, although its old rows stay."""
    newest = _FRESH.read(ledger)
    for job in loaded:
        if job.good and job.good.content_hash == job.content_hash:
            for table in (f"{job.source}/{country}" for country, rows in job.good.rows.items() if rows):
                newest[table] = max(newest.get(table, 0), _as_of(job))
    _FRESH.write(ledger, newest)


def table_freshness(config: Config, ledger: Ledger) -> list[Freshness]:
    """For each configured source and country that has had rows."""
    newest, found = _FRESH.read(ledger), []
    for source, country in config.raw_tables:
        if as_of := newest.get(f"{source}/{country}"):
            hours, limit = (time.time() - as_of) / 3600, config.alerts.stale_hours(source)
            is_stale = limit is not None and hours > limit
            found.append(Freshness(source, country, datetime.fromtimestamp(as_of, UTC), hours, is_stale))
    return found
