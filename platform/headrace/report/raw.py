"""What the raw tables hold. The SQL is valid on DuckDB and BigQuery, and reads only the days shown."""

from bisect import bisect_left
from collections import Counter
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from headrace.report.panels import Panel, Series, summed
from headrace_assets.lake.routing import UNDATED
from headrace_resources.ledger import Job
from headrace_resources.project import Project
from headrace_resources.warehouse import Warehouse

# The most days of delay in each band but the last.
_BAND_ENDS = [0, 1, 3, 7, 30]
_BANDS = ["same day", "1 day", "2 to 3 days", "4 to 7 days", "8 to 30 days", "over 30 days"]
_REASONS_SHOWN = 8
_BEFORE_A_VALUE = ": '"


def _days_late(delivered_on: date, claimed_on: date, hour: int, zone: ZoneInfo) -> int:
    """A sender may name its days by UTC or by local time, and neither makes an event late."""
    offset = zone.utcoffset(datetime.combine(claimed_on, time(hour))) or timedelta()
    return (delivered_on - claimed_on).days - (timedelta(hours=hour) + offset >= timedelta(days=1))


def _lateness(project: Project, jobs: list[Job], days: int) -> Series:
    warehouse, zones = project.warehouse, project.config.countries
    delivered = sorted({job.day for job in jobs if job.source == "events" and job.good} - {UNDATED})[-days:]
    events = {("raw", f"events_{country}") for country in zones} & warehouse.tables()
    if not (delivered and events):
        return {}
    claimed = f"coalesce({warehouse.quote('timestamp')}, original_timestamp, received_at)"
    selects = [
        f"select country, _delivered_on, cast({claimed} as date) as claimed_on, "
        f"extract(hour from {claimed}) as claimed_hour, count(*) as events from {warehouse.relation(*table)} "
        f"where _delivered_on between date '{delivered[0]}' and date '{delivered[-1]}' group by 1, 2, 3, 4"
        for table in sorted(events)
    ]
    bands: Counter[int] = Counter()
    for country, delivered_on, claimed_on, hour, count in warehouse.query(" union all ".join(selects)).rows:
        late = _days_late(delivered_on, claimed_on, hour, ZoneInfo(zones[country]))
        bands[bisect_left(_BAND_ENDS, late)] += count
    return {"events": {name: bands[band] for band, name in enumerate(_BANDS)}} if bands else {}


def _reject_reasons(warehouse: Warehouse) -> Series:
    if ("raw", "rejects") not in warehouse.tables():
        return {}
    # A reason quotes a value only after its column's name and a colon. The report holds no values.
    quoted_from = f"strpos(reason, {warehouse.literal(_BEFORE_A_VALUE)})"
    reason = f"if({quoted_from} = 0, reason, substr(reason, 1, {quoted_from}) || ' the value does not fit')"
    found = warehouse.query(
        f"select source, {reason} as cause, count(*) as rejected from {warehouse.relation('raw', 'rejects')} "
        f"group by 1, 2 order by 3 desc, 1, 2 limit {_REASONS_SHOWN}"
    )
    return summed(("rows", f"{source}: {cause}", count) for source, cause, count in found.rows)


def raw_panels(project: Project, jobs: list[Job], days: int) -> list[Panel]:
    with project.warehouse.session():
        lateness, reasons = _lateness(project, jobs, days), _reject_reasons(project.warehouse)
    late = Panel(
        "How late events arrive", "From an event's own day to its delivery day.", "bars", "events", lateness
    )
    why = Panel(
        "Why rows are rejected",
        f"The commonest reasons in raw.rejects, up to {_REASONS_SHOWN}.",
        "table",
        "rows",
        reasons,
    )
    return [late, why] if reasons else [late]
