"""A snapshot once and then only changes, from a real Postgres, as a user who may only read."""

import itertools
import random
import threading
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import psycopg2
import pytest

from headrace.extraction import merge_small_pages
from headrace_assets.extract import postgres_reader
from headrace_assets.extract.feeds import AUDIT
from headrace_assets.lake.extracted import ExtractedPages
from headrace_resources.errors import HeadraceError
from headrace_resources.postgres import slot

LARGE = "(select string_agg(md5(i::text), '') from generate_series(1, 1000) as i)"


def test_a_snapshot_once_and_then_only_changes(shop):
    shop.make_items(3000)
    assert (shop.work(), shop.extract(), shop.work()) == (["SNAPSHOT"], 3000, [])
    shop.sql(
        "update items set n = 1 where id = 1",
        "delete from items where id in (2, 3)",
        "insert into items values (3, 33, null)",
        "begin; update items set n = 9; rollback",
    )
    assert (shop.work(), shop.extract(), shop.extract(), shop.work()) == (["CHANGES"], 3, 0, [])
    shop.assert_mirrored()
    assert shop.said == []


def test_large_values_outlive_updates_beside_them_and_changes_of_their_key(shop):
    shop.make_items()
    shop.sql(f"update items set note = {LARGE}")
    shop.assert_mirrored()
    shop.sql("update items set n = 1 where id = 1", "update items set id = 20 where id = 2")
    shop.assert_mirrored()
    shop.sql("alter table items replica identity full", "update items set id = 30 where id = 3")
    shop.assert_mirrored()
    assert shop.said == []


def test_a_key_of_several_columns_and_odd_names_in_a_partitioned_table(shop, small_pages):
    shop.sql(
        """create table "It's 100%" (
            "Shop ID" text, at timestamptz, shown int, twice int generated always as (shown * 2) stored,
            primary key (at, "Shop ID")
        ) partition by range (at)""",
        """create table early partition of "It's 100%" for values from (minvalue) to ('2026-01-02')""",
        """create table late partition of "It's 100%" default""",
        """insert into "It's 100%"
            select 'a''b' || i % 3, '2026-01-01'::timestamptz + i * interval '10 min', i
            from generate_series(1, 300) as i""",
        """create publication headrace for table "It's 100%" """,
        f"alter role {shop.database.reader} set timezone = 'Asia/Kolkata'",
        f"alter role {shop.database.reader} set datestyle = 'German'",
    )
    columns = {"shop_id": "text", "at": "timestamp", "twice": "integer"}
    shop.configure(items=shop.source('"It\'s 100%"', key=["shop_id", "at"], columns=columns))
    for by_root in (False, True):
        shop.sql(f"alter publication headrace set (publish_via_partition_root = {by_root})")
        shop.extract()
        shop.sql(
            """update "It's 100%" set at = at + interval '9 days 1.5 seconds' where shown % 50 = 1""",
            """update "It's 100%" set shown = shown + 1000 where shown % 50 = 2""",
            f"""delete from "It's 100%" where shown % 50 = {10 + by_root}""",
        )
        assert shop.extract() == 24
        expected = shop.sql("""select "Shop ID", at at time zone 'UTC', twice from "It's 100%" """)
        assert shop.rows('shop_id, "at", twice') == sorted(expected)
    assert None not in AUDIT.of("extract/items/sg").read(shop.project.ledger).forms.values()


def test_keys_that_are_swapped_or_change_only_in_case(shop):
    shop.sql(
        "create extension citext",
        "create table items (id citext primary key deferrable, n int)",
        "alter table items replica identity full",
        "insert into items values ('a', 1), ('b', 2), ('c', 3)",
        "create publication headrace for table items",
    )
    shop.configure(items=shop.source(columns={"id": "text", "n": "integer"}))
    shop.extract()
    shop.sql("update items set id = translate(id, 'abc', 'baC'::text)")
    shop.assert_mirrored("id, n")


def test_values_are_the_same_from_the_snapshot_and_from_the_stream(shop):
    shop.sql(
        """create table items (
            id uuid primary key, price numeric(10, 3), cash money, ratio float8, yes bool, day date,
            seen timestamp, code char(5), doc json, tags text[], note text
        )""",
        r"""insert into items values (
            gen_random_uuid(), 150.000, 1234.5, 0.1, true, '2026-02-03', '2026-02-03 04:05:06.789', '007',
            e'{\n"a": [1,\r\n2]}', '{x,y}', e'é "\\ \n\t\x01 ☃'
        )""",
        "create publication headrace for table items",
    )
    columns = {"price": "decimal", "cash": "decimal", "ratio": "float", "yes": "boolean", "day": "date"}
    columns |= {"seen": "timestamp", "code": "text", "doc->>'a'": "", "tags->>1": "", "note": "text"}
    declared = {name.partition("->")[0]: kind or "json" for name, kind in columns.items()}
    shop.configure(items=shop.source(columns={"id": "text"} | declared))
    expected = (Decimal(150), Decimal("1234.5"), 0.1, True, date(2026, 2, 3))
    expected += (datetime(2026, 2, 3, 4, 5, 6, 789000), "007", "[1,2]", "y", 'é "\\ \n\t\x01 ☃')
    for _ in range(2):
        assert (shop.extract(), shop.rows(", ".join(columns))) == (1, [expected])
        shop.sql("update items set yes = true")


def test_a_killed_snapshot_resumes_with_no_key_in_its_checkpoint(shop, small_pages, monkeypatch):
    shop.sql(
        "create table items (id text primary key, n int)",
        "insert into items select 'person' || (1000 + i), 0 from generate_series(1, 400) as i",
        "create publication headrace for table items",
    )
    shop.configure(items=shop.source(columns={"id": "text", "n": "integer"}))
    add, calls = ExtractedPages.add, itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(ExtractedPages, "add", lambda *page: add(*page) if next(calls) < 2 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shop.extract()
    taken = shop.table()
    assert "person" not in shop.project.ledger.note("extract/items/sg")
    shop.sql(f"delete from items where id = '{max(taken)}'")
    assert 400 - len(taken) < shop.extract() <= 420 - len(taken)
    shop.assert_mirrored("id, n")


@pytest.mark.parametrize("seed", range(2))
def test_writes_and_kills_between_any_two_steps_lose_nothing(shop, small_pages, monkeypatch, seed):
    chance, ledger = random.Random(seed), shop.project.ledger
    monkeypatch.setattr(postgres_reader, "KEYS_IN_A_QUERY", 5)
    shop.make_items(300)
    set_note, turns, kills = ledger.set_note, iter(range(40)), 0

    def write_and_perhaps_die(name, value):
        if (turn := next(turns, None)) is not None:
            first, second, third = chance.sample(range(300), 3)
            shop.sql(f"""
                update items set id = {-1 - turn} where id = {first};
                delete from items where id = {second};
                insert into items values ({third}, 0) on conflict (id) do update set n = items.n + 1
            """)
            if chance.random() < 0.3:
                raise ZeroDivisionError
        set_note(name, value)

    with monkeypatch.context() as patch:
        patch.setattr(ledger, "set_note", write_and_perhaps_die)
        for _ in range(20):
            try:
                shop.take_changes()
            except ZeroDivisionError:
                kills += 1
    shop.assert_mirrored()
    assert (kills > 3, shop.said) == (True, [])


def test_a_snapshot_waits_for_a_writer_that_began_before_the_table_was_published(shop, monkeypatch):
    shop.make_items()
    shop.sql("create table others (id int primary key, n int, note text)")
    shop.extract()
    monkeypatch.setattr(slot, "_PATIENCE_SECONDS", 0.2)
    with closing(psycopg2.connect(shop.database.owner_url)) as slow:
        slow.cursor().execute("insert into others values (1, 1)")
        shop.sql("alter publication headrace add table others")
        shop.configure(items=shop.source(), others=shop.source("others"))
        assert "must wait for the transactions that are writing" in shop.take_changes()[0]
        slow.commit()
    shop.assert_mirrored(table="others")


def test_a_commit_that_is_in_the_log_and_not_yet_visible_is_waited_for(shop, monkeypatch):
    shop.make_items()
    shop.extract()
    monkeypatch.setattr(slot, "_PATIENCE_SECONDS", 0.2)

    def wait_for(condition):
        while not shop.sql(f"select {condition}")[0][0]:
            pass

    def update():
        with closing(psycopg2.connect(shop.database.owner_url)) as connection, connection:
            connection.cursor().execute("update items set n = 1")

    shop.sql("alter system set synchronous_standby_names = 'absent'", "select pg_reload_conf()")
    try:
        wait_for("current_setting('synchronous_standby_names') <> ''")
        shop.sql("checkpoint")  # The checkpointer is what tells the others of the standby.
        (writer := threading.Thread(target=update)).start()
        wait_for("exists(select from pg_stat_activity where wait_event = 'SyncRep')")
        with pytest.raises(HeadraceError, match="waiting for a synchronous standby"):
            shop.extract()
    finally:
        shop.sql("alter system reset synchronous_standby_names", "select pg_reload_conf()")
    writer.join()
    shop.assert_mirrored()


def test_a_row_that_does_not_fit_and_keys_that_read_alike_fail_until_they_are_gone(shop):
    shop.sql(
        "create table items (id text primary key, until timestamp)",
        "insert into items values ('a', null), ('a ', null), ('b', 'infinity')",
        "create publication headrace for table items",
    )
    shop.configure(items=shop.source(columns={"id": "text", "until": "timestamp"}))
    misfit, lookalikes = shop.take_changes()
    assert ("fails at until" in misfit, "several ids" in lookalikes) == (True, True)
    shop.sql("delete from items where id <> 'a'")
    shop.assert_mirrored("id, until")


def test_events_stay_a_log(shop):
    shop.sql(
        "create table events (id serial primary key, message_id text, anonymous_id text, timestamp date)",
        "insert into events values (1, 'first', 'v', now())",
        "create publication headrace for table events",
    )
    shop.configure(events={"postgres": shop.source("events")["postgres"], "country": "sg"})
    shop.extract()
    shop.sql("delete from events", "insert into events values (2, 'second', 'v', now())")
    assert (shop.extract(), shop.take_changes()) == (1, [])
    shop.sandbox.load()
    assert shop.sandbox.rows("select message_id from raw.events_sg order by all") == [("first",), ("second",)]


def test_small_pages_are_merged(shop):
    shop.make_items()
    for key in range(1, 5):
        shop.extract()
        shop.sql(f"delete from items where id = {key}", "update items set n = n + 1")
    assert (merge_small_pages(shop.project), len(shop.standing_pages())) == (3, 1)
    shop.assert_mirrored()


@pytest.mark.parametrize("kind", ["view", "no right to replicate", "stream: false"])
def test_what_has_no_stream_is_read_whole_and_only_changed_pages_are_loaded(shop, small_pages, kind):
    shop.make_items(200)
    if kind == "view":
        shop.sql("create view seen as select * from items")
        shop.configure(items=shop.source("seen"))
    elif kind == "stream: false":
        shop.configure(items=shop.source(postgres={"stream": False}))
    else:
        shop.sql(f"alter role {shop.database.reader} noreplication")
    assert (shop.extract(), shop.work(on_schedule=True), shop.work()) == (200, [], ["SNAPSHOT"])
    assert shop.extract() == 0
    shop.sql("insert into items values (0, 0, 'first')", "delete from items where id = 90")
    before = set(shop.standing_pages())
    shop.assert_mirrored()
    assert len(before) > 10
    assert len(before - set(shop.standing_pages())) == 2
    assert (shop.database.slots(), shop.said) == ([], [])


def test_a_view_whose_key_repeats_is_refused(shop):
    shop.sql("create view items as select 1 as id, n from generate_series(1, 2) as n")
    assert "rows of public.items share a key" in shop.take_changes()[0]
