"""The commands as a user runs them. The tests share one project."""

import json
import os
from datetime import UTC, datetime

import pytest
from dagster import AssetCheckKey, AssetKey

from headrace.instance import open_instance
from support.projects import Sandbox, view

# Every run names it.
TODAY = datetime.now(UTC).date().isoformat()
GOOD, BROKEN = "events/sg/2026-03-02/good.jsonl", "events/au/2026-03-02/[red]broken.jsonl"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("shop"))


def test_a_run_does_all_else_when_a_file_fails(shop):
    shop.land(GOOD, view("a", "10:00"), view("a", "16:10"), "{")
    shop.land(BROKEN, b'{"messageId": "cu')
    shop.land("events/sg/2026-03-02/_SUCCESS", b"")
    shop.land("notes.txt", b"hello")
    shop.land("transactions/sg/2026-03-02/t.jsonl", {"id": "t", "status": "On Hold"})
    # The machine's zone must not matter.
    done = shop.cli("run", status=1, env=os.environ | {"TZ": "Pacific/Kiritimati"})
    assert "Loaded 2 files with 3 rows; 1 bad rows" in done.stdout
    assert "notes.txt" in done.stdout and "_SUCCESS" not in done.stdout
    assert f"{BROKEN}: " in done.stderr and "on hold" in done.stderr
    assert shop.rows("select started_at::varchar from marts.sessions order by 1") == [
        ("2026-03-02 10:00:00",),
        ("2026-03-02 16:10:00",),
    ]


def test_dagster_has_the_days_and_only_the_failed_country_is_red(shop):
    with open_instance(shop.project) as instance:
        assert instance.get_materialized_partitions(AssetKey(["raw", "events", "sg"])) == {
            "2026-03-02",
            TODAY,
        }
        assert instance.get_materialized_partitions(AssetKey(["marts", "sessions"])) == {
            "2026-03-02",
            "2026-03-03",
            TODAY,
        }

        def status(path, check):
            key = AssetCheckKey(AssetKey(path.split("/")), check)
            return instance.get_latest_asset_check_evaluation_record(key).status.value

        assert status("raw/events/au", "files") == status("raw/events/sg", "rejects") == "FAILED"
        assert status("raw/events/sg", "files") == status("marts/sessions", "sessions_key") == "SUCCEEDED"


def test_jobs_and_retry(shop):
    (failed,) = json.loads(shop.cli("jobs", "--status", "failure", "--format", "json").stdout)
    assert (failed["path"], failed["attempts"], failed["rows"]) == (BROKEN, 1, 0)
    assert BROKEN in shop.cli("jobs").stdout
    assert "Nothing new" in shop.cli("run", status=1).stdout
    assert f"Queued {BROKEN}" in shop.cli("retry").stdout
    shop.cli("ingest", status=1)
    shop.cli("retry", "events/sg/2026-03-02/absent.jsonl", status=2)


def test_retract_by_the_files_own_path(shop):
    (shop.root / "landing" / BROKEN).unlink()
    shop.land("events/sg/2026-03-03/b.jsonl", view("b", "10:00"))
    shop.cli("retract", f"landing/{GOOD}")
    shop.cli("run")
    assert shop.rows("select visitor_id from marts.sessions") == [("b",)]


def test_verify_fails_on_a_tampered_table_until_it_is_backfilled(shop):
    shop.project.warehouse.execute(["update marts.sessions set exit_page = 'tampered'"])
    assert "tampered" in shop.cli("verify", status=1).stdout
    shop.cli("backfill", "--from", "2026-03-02", "--to", "2026-03-02", "--select", "sessions")
    assert shop.rows("select exit_page from marts.sessions") == [(None,)]
    shop.cli("rebuild")
    assert "Nothing new" in shop.cli("run").stdout


def test_query_formats(shop):
    sql = """select 12345678901234567.89::decimal(38, 9) as money, '=1+1' as text, -5 as text,
        'nan'::double as odd, timestamp '2026-03-02 10:00:00' as time,
        '[red]' || chr(27) || '[2J' as marked"""
    as_json = shop.cli("query", sql, "--format", "json").stdout
    assert json.loads(as_json, parse_float=str) == [
        {
            "money": "12345678901234567.89",
            "text": "=1+1",
            "text_": -5,
            "odd": None,
            "time": "2026-03-02T10:00:00",
            "marked": "[red]\x1b[2J",
        }
    ]
    assert "\n12345678901234567.89,'=1+1,-5," in shop.cli("query", sql, "--format", "csv").stdout
    assert r"[red]\x1b[2J" in shop.cli("query", sql).stdout
    assert json.loads(shop.cli("query", "select 1 where false", "--format", "json").stdout) == []
    assert "nowhere" in shop.cli("query", "from marts.nowhere", status=1).stderr


def test_csv_guards_only_what_can_run_and_no_locale_spoils_it(shop):
    kept = ["+6512345678", "+65 (1) 234-5678", "-5.2", "-", "김민준"]
    guarded = ["=1+1", "+A1", "-2+3+cmd|x", "@SUM(1)", " =1"]
    sql = f"select unnest({kept + guarded}) as text"
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = shop.cli("query", sql, "--format", "csv", env=ascii_only).stdout.splitlines()
    assert printed == ["text", *kept, *(f"'{text}" for text in guarded)]
    assert r"\uae40" in shop.cli("query", sql, env=ascii_only).stdout


def test_run_takes_in_and_builds_only_what_is_selected(shop):
    shop.land("events/sg/2026-03-04/c.jsonl", view("c", "10:00"))
    shop.land("users/sg/2026-03-04/u.jsonl", {"_id": "u"})
    shop.cli("run", "--select", "stg_events")
    counts = (
        "select (select count(*) from staging.stg_events), (select count(*) from marts.sessions), count(*)"
    )
    assert shop.rows(f"{counts} from raw.users_sg") == [(2, 1, 0)]
    shop.cli("run")
    assert shop.rows(f"{counts} from marts.accounts") == [(2, 2, 1)]


def test_wrong_usage_exits_with_2(shop, tmp_path):
    assert "no headrace.yaml" in shop.cli("run", "--project", str(tmp_path), status=2).stderr
    assert "no headrace.yaml" in shop.cli("--project", str(tmp_path), "jobs", status=2).stderr
    shop.cli("backfill", "--from", "2026-03-03", "--to", "2026-03-02", status=2)
    assert "retract" in shop.cli("--help").stdout
