"""The checks `volume` and `filled`, on generated years and on a real load."""

import random
import time
from datetime import UTC, date, datetime, timedelta
from math import exp, sqrt

import pytest

from headrace_assets.raw.daily_counts import KEPT_DAYS, DayCounts
from headrace_assets.raw.unusual_days import emptier_days, last_day_over, unusual_volumes
from headrace_resources.config.checks import FilledCheck, VolumeCheck
from headrace_resources.errors import UsageError

START, FACTOR = date(2025, 1, 1), VolumeCheck().factor
HOLIDAYS = [(1, 1), (4, 18), (4, 21), (5, 1), (8, 9), (12, 24), (12, 25), (12, 26), (12, 31)]
SALES = [(11, 11), (11, 28), (12, 12)]


def generated_year(dice, size, clump=1):
    """Weekends differ by up to 60%, a year's growth is -20% to 200%, and days vary by 3% to 10%."""
    weekend, growth, noise = dice.uniform(0.4, 1.4), dice.uniform(0.8, 3), dice.uniform(0.03, 0.1)
    rows = {}
    for age in range(KEPT_DAYS + 365):
        day = START + timedelta(days=age)
        mean = (
            size * growth ** (age / 365) * (weekend if day.weekday() > 4 else 1) * exp(dice.gauss(0, noise))
        )
        mean *= dice.uniform(0.7, 0.9) if (day.month, day.day) in HOLIDAYS else 1
        mean *= dice.uniform(1.1, 1.4) if (day.month, day.day) in SALES else 1
        rows[day] = max(round(dice.gauss(mean, sqrt(mean * clump))), 0)
    return rows


def kept_on(day, values):
    return {day - timedelta(days=age): values[day - timedelta(days=age)] for age in range(KEPT_DAYS)}


def test_on_generated_years_false_alarms_are_rare_and_halved_days_are_found():
    dice, days, false_alarms, halved, found = random.Random(1), 0, 0, 0, 0
    for size in [5, 30, 100, 500, 2000, 20_000, 1_000_000] * 5:
        rows = generated_year(dice, size, clump=3 if size < 500 else 1)
        # Each call judges four weeks, every day of them by the days before it.
        for last in list(rows)[KEPT_DAYS + 27 :: 28]:
            days += 28
            false_alarms += len(unusual_volumes(kept_on(last, rows), last, FACTOR))
        for day in dice.sample(list(rows)[KEPT_DAYS:], 30) if size >= 500 else ():
            half = round(dice.gauss(rows[day] / 2, sqrt(rows[day]) / 2))
            halved += 1
            found += day in unusual_volumes(kept_on(day, rows) | {day: half}, day, FACTOR)
    print(f"{false_alarms} false alarms in {days} source-days; {found} of {halved} halved days found")
    assert false_alarms <= days / 1000
    assert found >= 0.95 * halved


def test_on_generated_years_an_emptied_column_is_found_and_a_varying_one_is_left_alone():
    dice, days, false_alarms, emptied, found = random.Random(2), 0, 0, 0, 0
    for size, usual in [(size, usual) for size in (5, 50, 2000, 100_000) for usual in (0.03, 0.3, 0.7, 0.99)]:
        counts = {}
        for day, rows in generated_year(dice, size).items():
            share = min(usual * exp(dice.gauss(0, 0.2 * (1 - usual))), 1)
            filled = round(dice.gauss(rows * share, sqrt(rows * share * (1 - share))))
            counts[day] = DayCounts(rows, 0, rows, {"column": min(max(filled, 0), rows)} if rows else {})
        for last in list(counts)[KEPT_DAYS + 27 :: 28]:
            days += 28
            false_alarms += len(emptier_days(kept_on(last, counts), "column", FilledCheck()))
        for day in dice.sample(list(counts)[KEPT_DAYS:], 30) if size >= 2000 else ():
            empty = DayCounts(counts[day].rows, 0, counts[day].rows, {"column": 0})
            emptied += 1
            found += day in emptier_days(kept_on(day, counts) | {day: empty}, "column", FilledCheck())
    print(f"{false_alarms} false alarms in {days} column-days; {found} of {emptied} emptied days found")
    assert false_alarms <= days / 1000
    assert found >= 0.9 * emptied


def steady(days, rows=1000):
    return {START + timedelta(days=age): rows for age in range(days)}


def test_failed_days_do_not_become_usual_and_a_missing_day_has_no_rows():
    rows, last = steady(63), START + timedelta(days=62)
    outage = list(rows)[-20:]
    assert unusual_volumes(rows | dict.fromkeys(outage, 500), last, FACTOR) == dict.fromkeys(outage, 1000)
    assert unusual_volumes(steady(62), last, FACTOR) == {last: 1000}
    assert unusual_volumes(rows | {last: 2000}, last, FACTOR) == {last: 1000}


def test_a_young_or_small_source_does_not_fail():
    assert unusual_volumes(steady(20), START + timedelta(days=20), FACTOR) == {}
    assert unusual_volumes(steady(62, rows=20), START + timedelta(days=62), FACTOR) == {}


@pytest.mark.parametrize(
    ("hour", "zone", "age"), [(5, "UTC", 2), (8.5, "UTC", 1), (8.5, "America/Los_Angeles", 2)]
)
def test_a_day_is_over_once_its_files_have_usually_arrived(monkeypatch, hour, zone, age):
    today = datetime(2026, 3, 20, tzinfo=UTC)
    at_six_next_day = {
        (day := today - timedelta(days=before)).date(): DayCounts(1, (day + timedelta(hours=30)).timestamp())
        for before in range(2, 10)
    }
    monkeypatch.setattr(time, "time", lambda: (today + timedelta(hours=hour)).timestamp())
    assert last_day_over(at_six_next_day, zone) == today.date() - timedelta(days=age)


@pytest.mark.parametrize(
    ("ignored", "complaint"),
    [("event", "did you mean 'events'"), ("events/fr", "no country 'fr'"), ("events.url", "no column 'url'")],
)
def test_what_is_ignored_must_exist(sandbox, ignored, complaint):
    sandbox.configure(checks={"volume": False, "filled": {"ignore": [ignored]}})
    with pytest.raises(UsageError, match=complaint):
        sandbox.project  # noqa: B018
