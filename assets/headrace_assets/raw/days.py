"""Which days have rows, and so where the daily partitions start."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from headrace_assets.lake.routing import UNDATED
from headrace_resources.ledger import Ledger
from headrace_resources.stored import Note

_NEVER = "9999"
_FIRST_DELIVERY = Note("first_delivery_day", str, default=lambda: _NEVER)
_EARLIER_DAYS = Note("days_before_deliveries", list[str], default=list)
# Fewer days than this, cut off by a longer gap, come from a wrong clock. Their rows stay, with no partition.
_FEWEST_DAYS, _LONGEST_GAP = 7, timedelta(days=92)


def _first_delivery(ledger: Ledger) -> str:
    return min(_FIRST_DELIVERY.read(ledger), datetime.now(UTC).date().isoformat())


def note_deliveries(ledger: Ledger, days: Iterable[str]) -> None:
    if (first := min(set(days) - {UNDATED}, default=_NEVER)) < _FIRST_DELIVERY.read(ledger):
        _FIRST_DELIVERY.write(ledger, first)


def note_row_days(ledger: Ledger, days: Iterable[str]) -> None:
    """Notes the days of rows from before the first delivery. Callers hold the writer lock."""
    known, delivered = set(_EARLIER_DAYS.read(ledger)), _first_delivery(ledger)
    if new := {day for day in days if day < delivered} - known:
        _EARLIER_DAYS.write(ledger, sorted(known | new))


def first_day(ledger: Ledger) -> str:
    """The first daily partition."""
    delivered = _first_delivery(ledger)
    earlier = [day for day in _EARLIER_DAYS.read(ledger) if day < delivered]
    days = [date.fromisoformat(day) for day in [*earlier, delivered]]
    # Where no path has a day, the newest rows are the history itself, however old they are.
    kept = len(days) - (1 if _FIRST_DELIVERY.find(ledger) else 2)
    start = 0
    for at in range(1, kept + 1):
        if at - start < _FEWEST_DAYS and days[at] - days[at - 1] > _LONGEST_GAP:
            start = at
    return days[start].isoformat()
