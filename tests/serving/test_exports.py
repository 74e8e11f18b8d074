"""What holds for every destination, shown on Postgres."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import pytest

from headrace_assets.exports.records import due_exports
from headrace_assets.exports.removed import forget_removed_exports
from headrace_resources.destinations.postgres import Postgres
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.notices import listening
from support.backups import LAKE, LEDGER, WAREHOUSE, backup
from support.documents import code_blocks
from support.postgres import PASSWORD
from support.serving import items
from support.serving_trials import waves_kills_and_outages


@pytest.fixture
def out(marts, database, monkeypatch):
    """200 items, and their export to a table of its own."""
    monkeypatch.setenv("APP_DATABASE", database.url)

    class Out:
        table = f"t{uuid.uuid4().hex}"

        def configure(self, **settings):
            to = {"type": "postgres", "url": "${APP_DATABASE}", "table": f"public.{self.table}"}
            marts.configure(exports={"out": {"model": "items", "to": to} | settings})

        def rows(self, columns="*"):
            return database(f"select {columns} from {self.table} order by 1")

        def send(self, **options):
            marts.settle()
            sent = marts.export(**options)
            return sent.upserts, sent.deletes

    marts.build("items", items(200))
    marts.configure(serve=None)
    (made := Out()).configure()
    return made


def due(marts, **options):
    return due_exports(marts.project.exports, marts.project.ledger, **options)


def test_only_changes_are_sent(marts, out):
    out.configure(where="score >= 0 -- a comment", columns=["score"])
    assert out.send() == (200, 0)
    assert not due(marts)
    marts.change("items", "select * replace ('other' as note) from marts.items where id < 50")
    marts.change(
        "items", "select * replace (if(id = 1, -1, 500) as score) from marts.items where id in (1, 2)"
    )
    marts.change("items", items(1, 900), delete="id = 3")
    marts.settle()
    assert due(marts) == ["out"]
    # So only the log can have told it.
    marts.warehouse.execute(["create table kept as from marts.items", "delete from marts.items"])
    assert out.send() == (2, 2)
    assert out.rows() == marts.rows("select id, score from kept where score >= 0 order by 1")
    assert marts.rows("from raw._changes_items") == []
    marts.build("items", "from kept")
    assert out.send() == (0, 0)
    assert out.send(resync=True) == (199, 0)


def test_the_applications_own_rows_and_columns_stay(marts, out, database):
    database(f"create table {out.table} (id int primary key, score int check (score < 900), own text)")
    database(f"insert into {out.table} values (1, 0, 'kept'), (777, 0, 'theirs')")
    out.send()
    before = out.rows()
    marts.change("items", f"select * replace (900 as score) from ({items(1, 777)})", delete="id = 5")
    with pytest.raises(HeadraceError, match="violates check constraint") as error:
        out.send()
    assert "user-777" not in str(error.value)
    assert out.rows() == before
    marts.change("items", delete="id = 777")
    assert out.send() == (0, 1)
    assert database(f"select id, own from {out.table} where own > '' order by 1") == [
        (1, "kept"),
        (777, "theirs"),
    ]


def test_it_stops_before_deleting_most_but_sends_an_erasure_on(marts, out):
    out.configure(columns=["score"])
    out.send()
    marts.change("items", items(1, 900), delete="id <= 100")
    with pytest.raises(HeadraceError, match="stopped before deleting 101 of the 200 rows"):
        out.send()
    assert len(out.rows()) == 200
    assert "stopped before" in marts.export(dry_run=True).obstacle
    marts.change("items", delete="id = 150")
    marts.list_as_erased("user-150")
    with pytest.raises(HeadraceError, match="The 1 rows of erased people were deleted"):
        out.send()
    assert out.rows("id") == [(id,) for id in range(200) if id != 150]
    assert out.send(allow_deletes=True) == (1, 101)


def test_an_erasure_of_most_rows_is_not_stopped(marts, out):
    marts.build("items", f"select * replace (if(id < 150, 'busy', user_id) as user_id) from ({items(200)})")
    out.send()
    marts.change("items", delete="user_id = 'busy'")
    marts.list_as_erased("busy")
    assert out.send() == (0, 150)


def test_a_model_that_fails_its_tests_sends_only_erasures(marts, out):
    out.send()
    marts.change("items", items(1, 900), delete="id in (1, 2)")
    marts.settle(failing=["items"])
    assert not due(marts)
    marts.list_as_erased("user-2")
    assert due(marts)
    with pytest.raises(HeadraceError, match="has not passed its tests"):
        marts.export()
    assert out.rows("id") == [(id,) for id in range(200) if id != 2]
    assert out.send() == (1, 1)


@pytest.mark.parametrize("trouble", ["key", "swap", "column"])
def test_an_export_that_is_stuck_still_sends_an_erasure(marts, out, database, trouble):
    rows = "(1, 'sg', 'ann', 'a'), (2, 'au', 'ann', 'b'), (3, 'sg', 'bob', 'c')"
    marts.build("items", f"from (values {rows}) as given(id, country, user_id, nick)")
    database(f"create table {out.table} (id int primary key, nick text unique)")
    out.configure(columns=["nick"])
    out.send()
    if trouble == "swap":
        marts.change("items", "select * replace (if(id = 2, 'c', 'b') as nick) from marts.items where id > 1")
    else:
        out.configure(**{"key": {"key": "nick"}, "column": {"columns": ["gone"]}}[trouble])
    marts.change("items", delete="id = 1")
    marts.list_as_erased("ann", ["sg"])
    with pytest.raises(HeadraceError, match="The 1 rows of erased people were deleted"):
        out.send()
    assert out.rows("id, nick") == [(2, "b"), (3, "c")]
    [keys] = marts.root.glob("data/dev/lake/_exports/out/*")
    assert marts.rows(f"select id from read_parquet('{keys}') order by 1") == [(2,), (3,)]


def test_a_file_that_is_stuck_still_loses_an_erased_person(marts):
    export = {
        "model": "items",
        "columns": ["user_id"],
        "to": {"type": "files", "path": "out", "format": "csv"},
    }
    marts.configure(serve=None, exports={"out": export})
    marts.build("items", items(2))
    marts.settle()
    marts.export()
    marts.configure(exports={"out": export | {"where": "no_such_column"}})
    marts.list_as_erased("user-0")
    with pytest.raises(HeadraceError, match="The 1 rows of erased people were deleted"):
        marts.export()
    assert (marts.root / "out/out.csv").read_text().split() == ["user_id", "user-1"]


@pytest.mark.parametrize("part", [WAREHOUSE, LEDGER, LAKE])
def test_a_destination_misses_nothing_after_a_restore(marts, out, part):
    out.send()
    restore = backup(marts.root, part)
    marts.change("items", f"{items(1, 1, salt=1)} union all {items(1, 900)}")
    out.send()
    restore()
    if part == WAREHOUSE:
        with pytest.raises(HeadraceError, match="not as the last update left it"):
            marts.export()
    # In an older warehouse this gets the version number that the export has seen.
    # An older lake no longer knows that 900 was sent, so there it stays in the model.
    marts.change(
        "items", f"{items(1, 1)} union all {items(1, 5, salt=2)}", delete=f"id = 900 and {part != LAKE}"
    )
    marts.settle()
    assert due(marts)
    marts.export()
    assert out.rows() == marts.rows("from marts.items order by 1")


def test_an_update_does_not_wait_for_an_export_but_a_second_sending_does(marts, out, monkeypatch):
    is_sending, may_go_on, send = threading.Event(), threading.Event(), Postgres.send

    def slowly(destination, changes):
        is_sending.set()
        assert may_go_on.wait(60)
        send(destination, changes)

    monkeypatch.setattr(Postgres, "send", slowly)
    marts.settle()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(marts.export)
        assert is_sending.wait(60)
        with marts.project.ledger.writer_lock(pytest.fail):
            marts.change("items", items(1, 900), delete="id = 1")
            marts.settle()
            # Whoever holds the writer lock can wait for the export, which no longer needs it.
            with listening(lambda _, said: "another sending" in said and may_go_on.set()):
                second = marts.export()
    assert (first.result().upserts, second.upserts, second.deletes) == (200, 1, 1)
    assert out.rows() == marts.rows("from marts.items order by 1")


def test_a_wait_that_a_wrong_clock_has_set_does_not_count(marts, out, monkeypatch):
    out.configure(columns=["gone"])
    with monkeypatch.context() as patch, pytest.raises(UsageError):
        patch.setattr(time, "time", lambda now=time.time: now() + 86400)
        out.send()
    assert due(marts, is_unattended=True) == ["out"]


def test_two_exports_cannot_share_a_table(marts, out, database, monkeypatch):
    def configure(**to):
        first = marts.config["exports"]["out"]
        marts.configure(exports={"out": first, "twin": first | {"to": first["to"] | to}})

    configure(table=out.table)
    with pytest.raises(UsageError, match="exports: out and twin would delete each other's rows"):
        out.send()
    monkeypatch.setenv("SAME", database.url.replace("127.0.0.1", "localhost"))
    configure(url="${SAME}")
    with pytest.raises(UsageError, match="out and twin would delete each other's rows"):
        out.send()
    configure(table=f"{out.table}_twin")
    assert out.send() == (200, 0)


def test_an_export_belongs_to_production_if_there_is_one(marts, out):
    assert list(marts.project.exports) == ["out"]
    marts.configure(environments={"prod": {"landing": "elsewhere"}})
    assert (marts.project.exports, marts.project.config.exports["out"].environment) == ({}, "prod")
    out.configure(environment="dev")
    assert list(marts.project.exports) == ["out"]


@pytest.mark.parametrize(
    ("kind", "fits", "rounded"),
    [
        ("numeric(10, 0)", "10.00", "10.49"),
        ("numeric(10, 2)", "'10.49'", "'10.499'"),
        ("real", "10.49::double", "16777217::double"),
        ("money", "10.49", "10.499"),
        ("date", "timestamp '2026-01-02'", "timestamp '2026-01-02 03:00:00'"),
        ("timestamptz(0)", "timestamp '2026-01-02 03:04:05'", "timestamp '2026-01-02 03:04:05.6'"),
    ],
)
def test_a_narrower_column_rounds_nothing(marts, out, database, kind, fits, rounded):
    database(f"create table {out.table} (id int, value {kind})")
    marts.build("items", f"select 1 as id, {fits} as value")
    assert out.send() == (1, 0)
    before = out.rows()
    marts.build("items", f"select 1 as id, {rounded} as value")
    with pytest.raises(HeadraceError, match=r"the column value is .* which would round a value"):
        out.send()
    assert out.rows() == before


def test_a_table_can_be_changed_under_a_publication(marts, out, database):
    out.send()
    assert database(f"select relreplident from pg_class where relname = '{out.table}'") == [("f",)]
    # As an earlier release left it.
    database(
        f"alter table {out.table} replica identity default; create publication everything for all tables"
    )
    try:
        marts.change("items", items(1, salt=1), delete="id = 1")
        assert out.send() == (1, 1)
    finally:
        database("drop publication everything")


def test_a_model_with_no_unique_key_needs_the_exports(marts, out):
    marts.build("items", "select range // 2 as id, range as n from range(6)", is_unique=False)
    with pytest.raises(UsageError, match="declares no `unique_key`; give the export a `key`"):
        out.send()
    out.configure(key=["id", "n"])
    out.send()
    marts.change("items", "select 1 as id, unnest([2, 7]) as n")
    assert out.send() == (1, 1)
    assert sorted(out.rows()) == marts.rows("from marts.items order by all")


def test_an_outage_holds_the_log_and_names_no_secret(marts, out, database, monkeypatch):
    out.send()
    marts.change("items", items(3, salt=1))
    database("alter user dagster password 'changed'; create user spare superuser password 'spare'")
    try:
        with pytest.raises(HeadraceError, match="password authentication failed") as error:
            out.send()
    finally:
        spare = type(database)(0)
        spare.url = database.url.replace(f"dagster:{PASSWORD}", "spare:spare")
        spare(f"alter user dagster password '{PASSWORD}'")
    assert PASSWORD not in str(error.value)
    assert (due(marts), due(marts, is_unattended=True)) == (["out"], [])
    marts.change("items", items(1, 900))
    marts.settle()
    assert marts.rows("select count(distinct _version) from raw._changes_items") == [(2,)]
    assert out.send() == (4, 0)
    for url in ("postgresql://me:pa@ss@127.0.0.1:9/db", "postgresql://me:pa/ss@127.0.0.1:9/db", "pa ss"):
        monkeypatch.setenv("APP_DATABASE", url)
        with pytest.raises(HeadraceError, match="percent-encode the password"):
            marts.export()


def test_values_stay_data(marts, out):
    texts = ["", "\\.", "a\n\\.\nb", "'); drop table x; --", '"q", r', "\\N", "NULL", " é😀 ", "%s"]
    listed = ", ".join(marts.warehouse.literal(text) for text in [*texts, "nul\0"])
    marts.build(
        "items",
        f"""select unnest([{listed}, null]) as id, 12345678901234567890.123456789 as "a""b %",
            9007199254740993::hugeint as big, timestamp '2026-01-02 03:04:05.678' as "at",
            date '2026-01-02' as day, 0.1::double as ratio, [1, null] as list, ['\\u0000' || chr(0)] as texts,
            '\\x00\\xff'::blob as bytes, true as flag, null::int as nothing""",
    )
    out.send()
    rest = [
        Decimal("12345678901234567890.123456789"),
        9007199254740993,
        datetime(2026, 1, 2, 3, 4, 5, 678000),
    ]
    rest += [date(2026, 1, 2), 0.1, [1, None], ["\\u0000\ufffd"], b"\x00\xff", True, None]
    assert {row[0] for row in out.rows()} == {*texts, "nul\ufffd", None}
    assert [bytes(value) if isinstance(value, memoryview) else value for value in out.rows()[0][1:]] == rest
    marts.change(
        "items", "select * replace (7 as nothing) from marts.items where id is null", delete="id = ''"
    )
    assert out.send() == (1, 1)
    assert len(out.rows()) == 10
    assert out.rows("id, nothing")[-1] == (None, 7)


def test_changed_settings_and_a_dropped_table(marts, out, database):
    out.configure(columns=["score"])
    out.send()
    out.configure(columns=["note"], where="id > 0")
    assert due(marts)
    assert out.send() == (199, 1)
    assert out.rows()[0] == (1, None, "note 0")
    database(f"drop table {out.table}")
    marts.change("items", items(1, 900))
    assert out.send() == (200, 0)
    out.configure(columns=["note"], key="user_id")
    with pytest.raises(HeadraceError, match="its key has changed"):
        out.send()
    out.send(resync=True)
    assert sorted(out.rows("user_id")) == marts.rows("select user_id from marts.items order by 1")
    marts.change("items", f"select * replace ('user-1' as user_id) from ({items(1, 901)})")
    with pytest.raises(HeadraceError, match=r"1 values of the key \(user_id\) have several rows"):
        out.send()


def test_a_condition_on_another_table_or_the_clock_is_always_looked_at(marts, out):
    marts.warehouse.execute(["create table blocked as select 1 as id"])
    out.configure(where="id not in (select id from blocked) and day < current_date")
    assert out.send() == (199, 0)
    marts.warehouse.execute(["update blocked set id = 2"])
    assert (due(marts), due(marts, is_unattended=True)) == (["out"], [])
    assert out.send() == (1, 1)


def test_a_dry_run_sends_and_remembers_nothing(marts, out, database):
    marts.settle()
    found = marts.export(dry_run=True)
    assert (found.upserts, len(found.samples[0].rows)) == (200, 5)
    assert database(f"select to_regclass('{out.table}')") == [(None,)]
    assert out.send() == (200, 0)


def test_the_state_stays_small_and_an_erasure_clears_a_removed_exports(marts, out):
    marts.build("items", items(5000))
    for wave in range(19):
        marts.change("items", items(2, wave, wave + 1), delete=f"id = {wave + 100}")
        out.send()
    assert len(list(marts.root.glob("data/dev/lake/_exports/out/*"))) < 6
    assert out.send(resync=True) == (4981, 0)
    for _ in range(2):
        [place] = forget_removed_exports({}, marts.project.ledger, marts.project.lake)
        assert out.table in place
    assert not list(marts.root.glob("data/dev/lake/_exports/out/*"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "item"}, "no model 'item'; did you mean 'items'"),
        ({"columns": ["scor"]}, "no column 'scor'; did you mean 'score'"),
        ({"model": "plain"}, "keeps no change log"),
        ({"to": {"url": "postgresql://a:hidden@b"}}, r"exports.out.to: give the destination's `type`[^@]*$"),
    ],
)
def test_mistakes(marts, out, settings, message):
    marts.other("plain", "table", "select 1 as one")
    out.configure(**settings)
    with pytest.raises(UsageError, match=message):
        out.send()


def test_the_documented_destination_of_ones_own(marts, out, monkeypatch):
    (marts.root / "crm.py").write_text(code_blocks("docs/exports.md", "python")[0])
    monkeypatch.setenv("CRM_FILE", str(file := marts.root / "crm.jsonl"))
    out.configure(to={"type": "python", "class": "crm:Journal", "options": {"path": "${CRM_FILE}"}})
    out.send()
    marts.change("items", delete="id = 1")
    out.send()
    assert file.read_text().splitlines()[200:] == ['{"delete": {"id": 1}}']
    monkeypatch.setenv("CRM_FILE", "/no/such/s3cret")
    with pytest.raises(HeadraceError, match="No such file") as error:
        out.send(resync=True)
    assert "s3cret" not in str(error.value)


def test_after_waves_kills_and_outages_every_destination_equals_its_query(tmp_path, database, segment):
    happened = waves_kills_and_outages(tmp_path, database, segment, waves=12)
    assert min(happened[fate] for fate in ("killed", "outage", "sent")) > 1
