"""The whole way, through dbt and Dagster. The tests share one project, and follow each other."""

import json
import re

import duckdb
import pytest

from headrace.instance import open_instance
from support import segment as mock
from support.daemon import Daemon
from support.projects import Sandbox, view
from support.traces import files_holding

VISITS = "select country, session_id, user_id, session_number from {} order by 1, 2"


@pytest.fixture(scope="module")
def segment():
    with mock.segment() as running:
        yield running


@pytest.fixture(scope="module")
def shop(tmp_path_factory, database, segment):
    to_postgres = {"type": "postgres", "url": "${APP_DATABASE}", "table": "public.visits"}
    to_segment = {"type": "segment", "write_key": "${SEGMENT_KEY}", "endpoint": segment.url}
    exports = {
        "visits": {"model": "sessions", "columns": ["user_id", "session_number"], "to": to_postgres},
        "traits": {"model": "accounts", "columns": ["email"], "to": to_segment},
        "list": {"model": "accounts", "to": {"type": "files", "path": "out", "format": "csv"}},
        "live": {
            "model": "accounts",
            "environment": "prod",
            "to": to_postgres | {"url": "${UNSET}", "table": "live"},
        },
    }
    off = dict.fromkeys(["payment_events", "transactions", "profiles", "wallets", "referrals"], False)
    sandbox = Sandbox(
        tmp_path_factory.mktemp("shop"), countries={"sg": "Asia/Singapore"}, sources=off, exports=exports
    )
    (tests := sandbox.root / "dbt/tests").mkdir(parents=True)
    (tests / "no_poison.sql").write_text("select user_id from {{ ref('accounts') }} where email = 'poison'")
    sandbox.land(
        "events/sg/2026-03-02/a.jsonl",
        view("ann-phone", "10:00", userId="user-ann"),
        view("bob-phone", "10:00"),
    )
    sandbox.land("users/sg/2026-03-02/u.csv", b"_id,email\nuser-ann,ann@x.example\nuser-bob,bob@x.example\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("APP_DATABASE", database.url)
        patch.setenv("SEGMENT_KEY", mock.WRITE_KEY)
        sandbox.first_run = sandbox.cli("run").stdout
        yield sandbox


@pytest.fixture(scope="module")
def reader(shop):
    with duckdb.connect(shop.root / "data/dev/serve.duckdb", read_only=True) as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def assert_visits_are_out(shop, reader, database):
    assert reader("from marts.sessions order by all") == shop.rows("from marts.sessions order by all")
    assert database(VISITS.format("visits")) == shop.rows(VISITS.format("marts.sessions"))


def test_a_run_publishes_and_exports_in_its_own_environment(shop, reader, database, segment):
    assert_visits_are_out(shop, reader, database)
    assert segment.held == {"user-ann": {"email": "ann@x.example"}, "user-bob": {"email": "bob@x.example"}}
    assert "Skipped the export live, which belongs to prod" in shop.first_run
    assert database("select to_regclass('live')") == [(None,)]
    assert "Export" not in shop.cli("run").stdout
    assert "would write 2 rows" in shop.cli("export", "traits", "--dry-run", "--resync").stdout
    assert len(segment.calls) == 2


def test_a_query_of_marts_does_not_wait_for_the_warehouse(shop):
    shop.configure(warehouse={"lock_wait_seconds": 0})
    with shop.project.warehouse.session(write=True):
        counted = "with s as (from marts.sessions) select count(*) as n from s"
        assert json.loads(shop.cli("query", counted, "--format", "json").stdout) == [{"n": 2}]
        assert "is held by" in shop.cli("query", "from information_schema.tables", status=1).stderr
    shop.configure(warehouse={})


def test_a_failed_test_holds_back_only_its_model(shop, reader, database, segment):
    shop.land("events/sg/2026-03-09/late.jsonl", view("bob-phone", "08:00", userId="user-bob"))
    shop.land("users/sg/2026-03-03/u.csv", b"_id,email\nuser-cy,poison\n")
    assert "no_poison" in shop.cli("run", status=1).stderr
    assert_visits_are_out(shop, reader, database)
    assert len(database("select 1 from visits")) == 3
    assert reader("select count(*) from marts.accounts") == [(2,)]
    assert len(segment.held) == 2


def test_an_outage_fails_only_its_export_and_the_daemon_catches_up(shop, segment):
    shop.land("users/sg/2026-03-03/u.csv", b"_id,email\nuser-cy,cy@x.example\n")
    segment.answers = [(429, {"Retry-After": "0"})] * 20
    assert "export traits: 127.0.0.1" in shop.cli("run", status=1).stderr
    assert "cy@x.example" in (shop.root / "out/list.csv").read_text()
    with open_instance(shop.project) as instance:
        assert [(run.job_name, run.is_success) for run in instance.get_runs(limit=2)] == [
            ("export", False),
            ("update", True),
        ]
    with Daemon(shop) as daemon:
        daemon.wait_for(lambda: "user-cy" in segment.held, "the export to catch up", 300)


def test_an_erasure_reaches_everything(shop, reader, database, segment):
    shop.cli("erase", "--user", "user-ann", "--yes")
    assert_visits_are_out(shop, reader, database)
    assert segment.profiles["user-ann"] == {"email": None}
    assert files_holding(shop.root, "user-ann", "ann-phone", "ann@x") == []
    # Compression would hide them from that search.
    for file in [
        *shop.root.glob("data/dev/serve*/*/*/*/*.parquet"),
        *shop.root.glob("data/dev/lake/_exports/*/*"),
    ]:
        with duckdb.connect() as connection:
            assert not re.search(r"\bann\b", str(connection.read_parquet(str(file)).fetchall()))


def test_no_secret_is_stored(shop):
    assert files_holding(shop.root, mock.WRITE_KEY, "rig-password") == []
