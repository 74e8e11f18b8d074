"""The checks `volume` and `filled`, which compare each delivery day with the weeks before it.

A day fails only if it is far from usual, and further than chance or the table's own ups and downs explain.
A day that has failed is left out of what is usual for later days.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from math import log, sqrt
from statistics import median
from typing import Literal
from zoneinfo import ZoneInfo

from headrace_assets.raw.daily_counts import KEPT_DAYS, DayCounts, daily_counts, utc_today
from headrace_resources.config import Config
from headrace_resources.config.checks import FilledCheck
from headrace_resources.ledger import Ledger

# For how many days a failed day is reported.
REPORTED_DAYS = 7
_USUAL_DAYS, _TREND_DAYS = 35, 14
_FEWEST_WEEKS, _FEWEST_DAYS, _FEWEST_ROWS = 3, 7, 25
# Rows come in clumps, such as a payment's events, so smaller counts vary more than counting explains.
_FEWEST_USUAL_ROWS = 50
# In standard deviations: of counting, and of how the table varies from day to day.
_BEYOND_CHANCE, _BEYOND_SPREAD = 6, 3.5
# Turns the median difference between two normal values into the standard deviation of one.
_MEDIAN_STEP_TO_DEVIATION = 1.048
_DAY, _WEEK = timedelta(days=1), timedelta(days=7)
_SPARE_SECONDS, _LONGEST_DELAY_SECONDS = 2 * 3600, 86400


@dataclass(frozen=True)
class UnusualDay:
    check: Literal["volume", "filled"]
    source: str
    country: str
    day: date
    message: str


def _before(day: date, values: Mapping[date, float]) -> dict[date, float]:
    first = day - _USUAL_DAYS * _DAY
    return {earlier: value for earlier, value in values.items() if first <= earlier < day}


def _usual_rows(day: date, history: Mapping[date, float]) -> float | None:
    """The weekday's median, times how the last two weeks have run against their own weekdays' medians."""
    by_weekday: dict[int, list[float]] = {}
    for earlier, rows in history.items():
        by_weekday.setdefault(earlier.weekday(), []).append(rows)
    if len(by_weekday.get(day.weekday(), [])) < _FEWEST_WEEKS:
        return None
    medians = {weekday: median(counts) for weekday, counts in by_weekday.items()}
    trend = [
        rows / medians[earlier.weekday()]
        for earlier, rows in history.items()
        if (day - earlier).days <= _TREND_DAYS and medians[earlier.weekday()] >= _FEWEST_ROWS
    ]
    return medians[day.weekday()] * (median(trend) if len(trend) >= _FEWEST_DAYS else 1)


def _weekly_spread(rows: Mapping[date, float]) -> float:
    """How much the logarithm of a day's rows varies, going by the same weekday a week before."""
    pairs = [(count, rows[day - _WEEK]) for day, count in rows.items() if day - _WEEK in rows]
    steps = [abs(log((now + 1) / (then + 1))) for now, then in pairs if max(now, then) >= _FEWEST_ROWS]
    return median(steps) * _MEDIAN_STEP_TO_DEVIATION if steps else 0


def unusual_volumes(rows_by_day: Mapping[date, int], last: date, factor: float) -> dict[date, float]:
    """The days up to `last` that fail, each with its usual rows. A day that is missing has none."""
    first = min((day for day, rows in rows_by_day.items() if rows), default=last)
    days = [first + age * _DAY for age in range((last - first).days + 1)]
    rows: dict[date, float] = {day: rows_by_day.get(day, 0) for day in days}
    sound, failed = dict(rows), {}
    for day in days[_USUAL_DAYS - KEPT_DAYS :]:
        history = _before(day, sound)
        if (usual := _usual_rows(day, history)) is None or usual < _FEWEST_USUAL_ROWS:
            continue
        distance = abs(log(max(rows[day], 0.5) / usual))
        if (
            distance > log(factor)
            and abs(rows[day] - usual) > _BEYOND_CHANCE * sqrt(max(rows[day], usual))
            and distance > _BEYOND_SPREAD * _weekly_spread(history)
        ):
            failed[day] = usual
            del sound[day]
    return failed


def emptier_days(days: Mapping[date, DayCounts], column: str, settings: FilledCheck) -> dict[date, float]:
    """The days on which the column fails, each with the share of rows in which it is usually filled."""
    shares = {
        day: counts.filled[column] / counts.counted
        for day, counts in sorted(days.items())
        if column in counts.filled
    }
    sound, failed = dict(shares), {}
    highest_limit = max(shares.values(), default=0) * (1 - min(settings.drop, settings.sparse_drop))
    for day in list(shares)[_USUAL_DAYS - KEPT_DAYS :]:
        if shares[day] >= highest_limit or len(history := list(_before(day, sound).values())) < _FEWEST_DAYS:
            continue
        usual, rows = median(history), days[day].counted
        spread = median(abs(now - then) for now, then in pairwise(history)) * _MEDIAN_STEP_TO_DEVIATION
        allowed = max(
            usual * (settings.drop if usual >= 0.5 else settings.sparse_drop),
            _BEYOND_CHANCE * sqrt(usual * (1 - usual) / rows),
            _BEYOND_SPREAD * spread,
        )
        if usual - shares[day] > allowed and (usual - shares[day]) * rows >= _FEWEST_ROWS:
            failed[day] = usual
            del sound[day]
    return failed


def _end_of(day: date, zone: str) -> float:
    """A sender may name its days by UTC or by local time, so a day has ended when it has in both."""
    midnight = datetime.combine(day + _DAY, datetime.min.time())
    return max(midnight.replace(tzinfo=place).timestamp() for place in (UTC, ZoneInfo(zone)))


def last_day_over(days: Mapping[date, DayCounts], zone: str) -> date:
    """The last day that has ended and whose files are due, going by when those of earlier days arrived."""
    day = utc_today()
    while True:
        day -= _DAY
        delays = [
            max(counts.arrived_at - _end_of(earlier, zone), 0) + _SPARE_SECONDS
            for earlier, counts in days.items()
            if 0 < (day - earlier).days <= _TREND_DAYS
            # A file that came later than this was a backfill, and says nothing of the usual pace.
            and 0 < counts.arrived_at < _end_of(earlier, zone) + _LONGEST_DELAY_SECONDS
        ]
        if time.time() >= _end_of(day, zone) + max(delays, default=0):
            return day


def _of_table(
    config: Config, source: str, country: str, days: Mapping[date, DayCounts]
) -> Iterator[UnusualDay]:
    volume, filled = config.checks.volume, config.checks.filled
    last = last_day_over(days, config.countries.get(country, "UTC"))
    since = last - (REPORTED_DAYS - 1) * _DAY
    rows = {day: counts.rows for day, counts in days.items()}
    if volume.covers(source, country):
        for day, usual in unusual_volumes(rows, last, volume.factor).items():
            if day >= since:
                message = f"{day} has {rows.get(day, 0):,} rows; about {usual:,.0f} are usual on a {day:%A}."
                yield UnusualDay("volume", source, country, day, message)
    for column in config.sources[source].columns:
        if filled.covers(source, country, column):
            for day, usual in emptier_days(days, column, filled).items():
                if day >= since:
                    share = days[day].filled[column] / days[day].counted
                    message = f"{column} is filled in {share:.1%} of the rows of {day}; {usual:.1%} is usual."
                    yield UnusualDay("filled", source, country, day, message)


def unusual_days(config: Config, ledger: Ledger) -> list[UnusualDay]:
    """The failed days of the last week, newest first."""
    found = [
        unusual
        for source, country in config.raw_tables
        if (days := daily_counts(ledger, source, country))
        for unusual in _of_table(config, source, country, days)
    ]
    return sorted(found, key=lambda unusual: unusual.day, reverse=True)
