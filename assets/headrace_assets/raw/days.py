"""Which days have rows, and so where the daily partitions start."""

import json
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from headrace_assets.lake.routing import UNDATED
from headrace_resources.ledger import Ledger

_DELIVERED, _EARLIER = "first_delivery_day", "days_before_deliveries"
# Fewer days than this, cut off by a longer gap, come from a wrong clock. Their rows stay, with no partition.
_FEWEST_DAYS, _LONGEST_GAP = 7, timedelta(days=92)


def _first_delivery(ledger: Ledger) -> str:
    return min(ledger.note(_DELIVERED) or "9999", datetime.now(UTC).date().isoformat())


def note_deliveries(ledger: Ledger, days: Iterable[str]) -> None:
    if (first := min(set(days) - {UNDATED}, default="9999")) < (ledger.note(_DELIVERED) or "9999"):
        ledger.set_note(_DELIVERED, first)


def note_row_days(ledger: Ledger, days: Iterable[str]) -> None:
    """Callers hold the writer lock."""
    known, delivered = set(json.loads(ledger.note(_EARLIER) or "[]")), _first_delivery(ledger)
    if new := {day for day in days if day < delivered} - known:
        ledger.set_note(_EARLIER, json.dumps(sorted(known | new)))


def first_day(ledger: Ledger) -> str:
    delivered = _first_delivery(ledger)
    earlier = [day for day in json.loads(ledger.note(_EARLIER) or "[]") if day < delivered]
    days = [date.fromisoformat(day) for day in [*earlier, delivered]]
    # Where no path has a day, the newest rows are the history itself, however old they are.
    kept = len(days) - (1 if ledger.note(_DELIVERED) else 2)
    start = 0
    for at in range(1, kept + 1):
        if at - start < _FEWEST_DAYS and days[at] - days[at - 1] > _LONGEST_GAP:
            start = at
    return days[start].isoformat()
