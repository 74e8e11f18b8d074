"""From landing to the raw tables, with real DuckDB and no dbt."""

import gzip
import json
import shutil

import pytest

from headrace_assets import stages
from headrace_assets.lake.backlog import failing_jobs
from headrace_resources.errors import HeadraceError, UsageError
from support.projects import Sandbox, jsonl, retract, view

FILE = "events/sg/2026-03-02/a.jsonl"
STOCK = {"stock": {"shape": "snapshots", "key": "sku", "columns": {"sku": "text", "count": "integer"}}}


def visitors(sandbox):
    sandbox.load()
    return [row[0] for row in sandbox.rows("select anonymous_id from raw.events_sg order by 1")]


def test_a_rewritten_file_replaces_its_rows_and_can_change_back(sandbox):
    for visitor in "aba":
        sandbox.land(FILE, view(visitor, "10:00"))
        assert visitors(sandbox) == [visitor]
    assert not stages.loader(sandbox.project).is_due()


def test_the_change_log_has_the_keys_of_withdrawn_and_added_rows(sandbox):
    sandbox.land("events/sg/2026-03-02/other.jsonl", view("other", "10:00"))
    sandbox.land(FILE, view("a", "10:00", messageId="old"))
    sandbox.load()
    sandbox.land(FILE, view("a", "10:00", messageId="new"))
    sandbox.load()
    assert sandbox.rows("select message_id from raw._changes_raw_events order by 1") == [("new",), ("old",)]


def test_a_bad_line_is_kept_with_its_place_until_the_file_is_corrected(sandbox):
    sandbox.land(FILE, view("a", "10:00"), '{"cut', view("b", "10:00"))
    assert visitors(sandbox) == ["a", "b"]
    rejects = "select source, country, path, line, content from raw.rejects"
    assert sandbox.rows(rejects) == [("events", "sg", FILE, 2, '{"cut')]
    sandbox.land(FILE, view("a", "10:00"))
    assert visitors(sandbox) == ["a"]
    assert sandbox.rows(rejects) == []


NEWER = jsonl(*(view(f"new{number}", "11:00") for number in range(40)))


@pytest.mark.parametrize(
    "broken",
    [gzip.compress(NEWER)[:-40], NEWER[:-20], b"", jsonl(view("new", "11:00"), "{}", "{}")],
    ids=["cut gzip", "cut line", "zero bytes", "mostly bad"],
)
def test_a_broken_rewrite_keeps_the_last_good_version_and_holds_back_nothing(sandbox, broken):
    sandbox.land(FILE, view("a", "10:00"))
    sandbox.load()
    sandbox.land(FILE, broken)
    sandbox.land("events/au/2026-03-02/a.jsonl", view("b", "10:00"))
    assert visitors(sandbox) == ["a"]
    assert sandbox.rows("select count(*) from raw.events_au") == [(1,)]
    assert [job.path for job in failing_jobs(sandbox.project.ledger)] == [FILE]


def test_a_deleted_file_keeps_its_rows_unless_its_source_says_otherwise(sandbox):
    file = sandbox.land(FILE, view("a", "10:00"))
    sandbox.load()
    file.unlink()
    assert visitors(sandbox) == ["a"]
    sandbox.configure(sources={"events": {"on_delete": "retract"}})
    assert visitors(sandbox) == []
    sandbox.land(FILE, view("a", "10:00"))
    assert visitors(sandbox) == ["a"]


def test_a_retraction_lasts_until_the_content_changes(sandbox):
    file = sandbox.land(FILE, view("a", "10:00"))
    sandbox.load()
    retract(sandbox.project, str(file))
    sandbox.land(FILE, view("a", "10:00"))
    assert visitors(sandbox) == []
    sandbox.land(FILE, view("b", "10:00"))
    assert visitors(sandbox) == ["b"]


def test_a_lost_or_restored_warehouse_is_filled_from_the_lake(sandbox, tmp_path):
    sandbox.land(FILE, view("a", "10:00"))
    sandbox.load()
    database = sandbox.project.warehouse.path
    shutil.copy(database, tmp_path / "backup")
    sandbox.land(FILE, view("b", "10:00"))
    sandbox.load()
    shutil.rmtree(sandbox.root / "landing" / "events")
    shutil.copy(tmp_path / "backup", database)
    assert visitors(sandbox) == ["b"]
    sandbox.project.warehouse.execute(["drop table raw.events_sg"])
    assert visitors(sandbox) == ["b"]
    database.unlink()
    assert visitors(sandbox) == ["b"]


def test_a_column_declared_later_is_filled_after_landing_was_emptied(sandbox):
    file = sandbox.land(FILE, view("a", "10:00", properties={"seats": "007"}))
    sandbox.load()
    file.unlink()
    for kind, value in [("text", "007"), ("integer", 7)]:
        sandbox.configure(
            sources={"events": {"columns": {"seats": {"type": kind, "from": "properties.seats"}}}}
        )
        sandbox.load()
        assert sandbox.rows("select seats from raw.events_sg") == [(value,)]


def test_a_file_loads_once_its_country_is_configured_and_leaves_with_it(sandbox):
    sandbox.land("events/nz/2026-03-02/a.jsonl", view("a", "10:00"), view("b", "10:00"), "{")
    countries = sandbox.config["countries"]
    sandbox.load()
    sandbox.configure(countries=countries | {"nz": "Pacific/Auckland"})
    sandbox.load()
    assert sandbox.rows("select count(*) from raw.events_nz") == [(2,)]
    sandbox.configure(countries=countries)
    sandbox.load()
    assert ("raw", "events_nz") not in sandbox.project.warehouse.tables()
    assert sandbox.rows("from raw.rejects") == []


def test_a_load_that_fails_midway_changes_nothing_and_is_done_next_time(sandbox):
    sandbox.land(FILE, view("a", "10:00"))
    sandbox.load()
    sandbox.land(FILE, view("b", "10:00"))
    sandbox.ingest()
    project = sandbox.project
    stored = project.lake.root / project.ledger.get(FILE).good.key
    away = stored.rename(stored.with_suffix(".away"))
    with pytest.raises(HeadraceError, match="missing from the lake"):
        sandbox.load()
    assert sandbox.rows("select anonymous_id from raw.events_sg") == [("a",)]
    away.rename(stored)
    assert visitors(sandbox) == ["b"]


def test_only_a_complete_snapshot_deletes(sandbox):
    def skus():
        sandbox.load()
        return "".join(row[0] for row in sandbox.rows("select distinct sku from raw.stock_sg order by 1"))

    sandbox.configure(sources=STOCK)
    sandbox.land("stock/sg/2026-03-01/all.jsonl", {"sku": "a"}, {"sku": "b"}, {"sku": "c"})
    sandbox.land("stock/sg/2026-03-02/1.jsonl", {"sku": "a"})
    assert skus() == "abc"
    sandbox.land("stock/sg/2026-03-02/2.jsonl", b'{"sku": "b"}\n{"sku"')
    sandbox.land("stock/sg/2026-03-02/_SUCCESS", b"")
    assert skus() == "abc"
    (sandbox.root / "landing/stock/sg/2026-03-02/2.jsonl").unlink()
    assert skus() == "abc"
    sandbox.land("stock/sg/2026-03-02/2.jsonl", {"sku": "d"}, {"sku": "e"}, {"sku": "b", "count": "many"})
    assert skus() == "abcde"
    sandbox.land("stock/sg/2026-03-02/2.jsonl", {"sku": "b"})
    assert skus() == "ab"
    retract(sandbox.project, "stock/sg/2026-03-02/2.jsonl")
    assert skus() == "abc"


def test_names_with_quotes_and_wildcards_stay_text(tmp_path):
    sandbox = Sandbox(tmp_path / "it's [a] *project")
    path = "events/sg/2026-03-02/'); drop table x; -- {{ y }} *.jsonl"
    for visitor in "ab":
        sandbox.land(path, view(visitor, "10:00"))
        assert visitors(sandbox) == [visitor]
    assert sandbox.rows("select _path from raw.events_sg") == [(path,)]


def test_a_newer_format_or_a_lost_ledger_is_refused(sandbox):
    sandbox.land(FILE, view("a", "10:00"))
    sandbox.load()
    identity = sandbox.root / "data/dev/lake/_headrace.json"
    ours = identity.read_text()
    identity.write_text(json.dumps(json.loads(ours) | {"format": 3}))
    with pytest.raises(UsageError, match=r"lake .* has format 3"):
        sandbox.load()
    identity.write_text(ours)
    sandbox.project.ledger.set_note("format", "3")
    with pytest.raises(UsageError, match=r"ledger .* has format 3"):
        sandbox.load()
    for file in sandbox.root.glob("data/dev/ledger.sqlite*"):
        file.unlink()
    with pytest.raises(UsageError, match="another ledger"):
        sandbox.load()
    assert sandbox.rows("select count(*) from raw.events_sg") == [(1,)]


@pytest.mark.parametrize(
    "sql", ["delete from raw.rejects", "copy (select 1) to 'x.csv'", "select 1; select 2"]
)
def test_query_is_read_only(sandbox, sql, monkeypatch):
    monkeypatch.chdir(sandbox.root)
    sandbox.load()
    with pytest.raises(UsageError, match="read-only"):
        sandbox.rows(sql)
    assert not (sandbox.root / "x.csv").exists()


@pytest.mark.parametrize("layout", ["%s%s\n%s\n", "[%s,%s,\n%s]", "%s\n\n%s %s", "%s\r%s\r%s\r"])
def test_path_and_line_tell_rows_apart_as_staging_assumes(sandbox, layout):
    sandbox.land(FILE, (layout % ((json.dumps(view("a", "10:00")),) * 3)).encode())
    sandbox.load()
    assert sandbox.rows("select count(*), count(distinct _line) from raw.events_sg") == [(3, 3)]
