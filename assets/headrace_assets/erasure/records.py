"""Finds the records that go whole, so that an erasure never brings an earlier version back."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import Any, NamedTuple

from headrace_assets.lake.routing import UNDATED


class RecordVersion(NamedTuple):
    """A lake row of a source of changes or snapshots."""

    # Tells its record from all others. On the erased list, it takes the record's versions that have no user.
    record: str
    # On the erased list, it takes the record's versions that have this one's users.
    entry: str
    country: str
    is_theirs: bool
    # It is a good row, in a file version that counts.
    counts: bool
    # The source's `version` column, and whether that holds times.
    version: Any
    is_timed: bool
    is_tombstone: bool
    day: date
    path: str
    line: int

    @property
    def delivery(self) -> tuple[date, str, int]:
        return self.day, self.path, self.line

    @property
    def is_untimed_tombstone(self) -> bool:
        return self.is_tombstone and (self.version is None or (self.is_timed and self.version.year < 2000))

    @property
    def removes_earlier(self) -> bool:
        return self.is_untimed_tombstone and not (self.is_timed and self.day.isoformat() != UNDATED)


def _rank(row: RecordVersion) -> tuple[Any, ...]:
    """The order of `best_copy_first` in the staging models, with the winner last."""
    made_at = row.version
    if row.is_untimed_tombstone:
        made_at = None if row.removes_earlier else datetime.combine(row.day, time.max)
    return made_at is not None, made_at, row.delivery


def _newest(versions: list[RecordVersion]) -> RecordVersion | None:
    counting = sorted((row for row in versions if row.counts), key=lambda row: row.delivery)
    start = max((place for place, row in enumerate(counting) if row.removes_earlier), default=0)
    return max(counting[start:], key=_rank, default=None)


def entries_for_whole_records(versions: Iterable[RecordVersion]) -> frozenset[str]:
    """What takes the other versions of each record whose newest version is the person's."""
    records = defaultdict(list)
    for row in versions:
        records[row.record].append(row)
    entries = set()
    for record, rows in records.items():
        if (newest := _newest(rows)) and newest.is_theirs:
            entries |= {record, *(row.entry for row in rows if not row.is_theirs)}
    return frozenset(entries)
