from datetime import UTC, date, datetime, timedelta

import pytest

from headrace_assets.raw.days import first_day, note_deliveries, note_row_days


def span(first, count):
    return [(date.fromisoformat(first) + timedelta(days=day)).isoformat() for day in range(count)]


@pytest.mark.parametrize(
    ("deliveries", "rows", "first"),
    [
        (["2026-03-02"], ["2001-01-01", "2026-03-02"], "2026-03-02"),
        (["2026-03-02"], ["2001-01-01", "2001-01-02", "2015-06-01", "2026-01-10"], "2026-01-10"),
        (["2026-03-02"], ["2001-01-01", *span("2024-01-01", 30)], "2024-01-01"),
        (["2019-05-04", "2026-03-02"], ["2026-03-02"], "2019-05-04"),
        (["1970-01-01"], ["2001-01-01", "2020-05-04", "2020-05-05"], "2020-05-04"),
    ],
    ids=["a wrong clock", "several", "an old export", "an old delivery", "no day in any path"],
)
def test_partitions_start_with_the_history_and_not_with_a_stray_day(sandbox, deliveries, rows, first):
    ledger = sandbox.project.ledger
    note_deliveries(ledger, deliveries)
    note_row_days(ledger, rows)
    assert first_day(ledger) == first


def test_a_new_project_starts_today(sandbox):
    assert first_day(sandbox.project.ledger) == datetime.now(UTC).date().isoformat()
