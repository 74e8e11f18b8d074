"""What an incremental run touches, and how damage is found and repaired. The tests share one project."""

import hashlib
from datetime import date

import pytest

from headrace_assets.verification.comparing import rebuild, verify, verify_sample
from support.projects import Sandbox, graph_of, is_due, transform, view

EVENT_TABLES = [
    "staging.stg_events",
    "intermediate.int_events_enriched",
    "intermediate.int_session_starts",
    "intermediate.int_session_activity",
    "intermediate.int_session_identity",
    "marts.sessions",
]
SESSIONS = "select * from marts.sessions order by session_id"
DAY = date(2026, 3, 2)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("shop"), sources={"users": False, "payment_events": False})
    for day in ("2026-03-02", "2026-03-03"):
        rows = [
            view(f"v{number}", f"{day}T10:{minute}:00Z") for number in range(20) for minute in ("00", "50")
        ]
        sandbox.land(f"events/sg/{day}/a.jsonl", *rows)
    sandbox.update()
    return sandbox


def outcomes(transformed):
    return {built.model.name: built.result.message for built in transformed.built}


def test_a_late_event_rewrites_only_its_visitors_rows(shop):
    # A rewritten row is appended, so it comes after every row that was left alone.
    def last_stored(table, count):
        return {
            row[0] for row in shop.rows(f"select visitor_id from {table} order by rowid desc limit {count}")
        }

    def others(table):
        return shop.rows(f"select * from {table} where visitor_id != 'v7' order by rowid")

    before = {table: others(table) for table in EVENT_TABLES}
    shop.land("events/sg/2026-03-09/late.jsonl", view("v7", "10:25"))
    transformed = shop.update()

    assert {table: others(table) for table in EVENT_TABLES} == before
    assert [last_stored(table, 1) for table in EVENT_TABLES if "starts" not in table] == [{"v7"}] * 5
    changed = outcomes(transformed)
    assert changed["stg_events"] == changed["int_events_enriched"] == "1 row changes"
    # Two sessions became one, and the next day's two were renumbered: each as it was and as it is.
    assert changed["sessions"] == "7 row changes"
    assert "stg_transactions" not in changed and "accounts" not in changed
    assert next(built.days for built in transformed.built if built.model.name == "stg_events") == [DAY]


def test_a_repeated_file_stops_at_staging_and_leaves_no_log(shop):
    shop.land("events/sg/2026-03-10/again.jsonl", view("v3", "10:00"))
    changed = outcomes(shop.update())
    assert changed.pop("stg_events") == "0 row changes"
    assert set(changed.values()) == {"up to date"}
    assert not is_due(shop.project)
    logs = [table for schema, table in shop.project.warehouse.tables() if table.startswith("_changes_")]
    assert logs and not any(shop.project.warehouse.count("raw", log) for log in logs)


def test_verify_finds_tampering_and_a_backfill_repairs_it(shop):
    right = shop.rows(SESSIONS)
    shop.project.warehouse.execute(
        [
            "update marts.sessions set page_views = 99 where visitor_id = 'v1' and session_number = 1",
            "insert into marts.sessions from marts.sessions where visitor_id = 'v2' and session_number = 1",
            "delete from staging.stg_events where visitor_id = 'v3' and event_date = '2026-03-02'",
        ]
    )
    found = {difference.table: difference for difference in verify(shop.project)}
    assert found.keys() == {"marts.sessions", "staging.stg_events"}
    assert "3 rows differ" in str(found["marts.sessions"]) and "'99'" in str(found["marts.sessions"])
    assert [difference.table for difference in verify_sample(shop.project, 30)] == ["staging.stg_events"]

    transform(shop.project, graph_of(shop.project).models, (DAY, DAY)).require_success()
    assert shop.rows(SESSIONS) == right
    assert verify_sample(shop.project, 30) == []


def test_a_rebuild_repairs_raw_too_and_runs_stay_incremental_after_it(shop):
    right = shop.rows(SESSIONS)
    shop.project.warehouse.execute(
        ["delete from raw.events_sg where anonymous_id = 'v4'", "delete from marts.sessions"]
    )
    rebuild(shop.project)
    assert shop.rows(SESSIONS) == right
    shop.land("events/sg/2026-03-11/late.jsonl", view("v4", "10:25"))
    assert outcomes(shop.update())["sessions"] == "7 row changes"


def test_a_changed_rule_rebuilds_only_what_it_affects(shop):
    shop.configure(sessions={"gap_minutes": 60})
    changed = outcomes(shop.update())
    assert changed["stg_events"] == changed["int_events_enriched"] == "up to date"
    assert changed["int_session_starts"] == "rebuilt: its SQL or settings changed"
    assert shop.rows("select count(*) from marts.sessions") == [(40,)]


def test_a_dropped_table_comes_back(shop):
    shop.project.warehouse.execute(["drop table marts.channel_daily"])
    assert outcomes(shop.update()) == {"channel_daily": "rebuilt: it is new"}


def test_the_key_test_finds_a_second_row_of_a_new_message_on_another_day(sandbox):
    sandbox.configure(sources={"users": False, "payment_events": False})
    sandbox.land("events/sg/2026-03-02/a.jsonl", view("a", "10:00"))
    sandbox.update()
    sandbox.land("events/sg/2026-03-03/a.jsonl", view("b", "11:00"))
    sandbox.load()
    sandbox.dbt("run", "--select", "+int_events_enriched")
    table = "intermediate.int_events_enriched"
    stray = f"select * replace (date '2020-01-01' as event_date) from {table} where visitor_id = 'b'"
    sandbox.project.warehouse.execute([f"insert into {table} {stray}"])
    [failure] = transform(sandbox.project).failures
    assert failure.startswith("test int_events_enriched_key") and '"copies": 2' in failure


def test_two_messages_with_one_hash_stay_apart(sandbox):
    first, second = "88f430c4b949f52", "6477490c1dbf40e"
    sandbox.configure(sources={"users": False, "payment_events": False})
    sandbox.land("events/sg/2026-03-02/a.jsonl", view("a", "10:00", messageId=first))
    sandbox.update()
    sandbox.land("events/sg/2026-03-03/a.jsonl", view("b", "10:00", messageId=second))
    assert outcomes(sandbox.update())["stg_events"] == "1 row changes"
    shared = int(hashlib.md5(first.encode()).hexdigest()[:15], 16)
    assert sandbox.rows("select _message_hash from staging.stg_events") == [(shared,)] * 2
    assert sandbox.rows("select visitor_id from marts.sessions order by 1") == [("a",), ("b",)]

    sandbox.land("events/sg/2026-03-02/a.jsonl", view("c", "10:00"))
    sandbox.update()
    assert sandbox.rows("select visitor_id from marts.sessions order by 1") == [("b",), ("c",)]
