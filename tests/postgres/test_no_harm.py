"""Headrace is a guest in the application's database: publications, slots, rights and the password."""

from contextlib import closing

import psycopg2
import pytest
from dagster import AssetKey, DagsterInstance, build_sensor_context

from headrace.alerts.incidents import Incidents
from headrace.alerts.lag import watch_lag
from headrace.sensors.databases import database_tick
from headrace_assets.extract.feeds import HEALTH, FeedHealth
from headrace_resources.errors import UsageError
from headrace_resources.postgres import connection, slot
from support.postgres import READER_PASSWORD

NOISE = "insert into noise select repeat('x', 1000) from generate_series(1, 5000)"


def behind(shop):
    """The bytes of log that the slot has not confirmed."""
    return shop.sql("select pg_current_wal_flush_lsn() - confirmed_flush_lsn from pg_replication_slots")[0][0]


def alerts(shop, incidents):
    watch_lag(shop.project, build_sensor_context(), incidents)
    return [(alert.state, alert.cause) for alert in incidents.unsent if alert.subject.startswith("headrace_")]


def test_the_sql_that_it_prints_publishes_the_table(shop):
    shop.sql(
        "create table items (id int primary key, n int, note text)",
        "create table others (like items including all)",
    )
    for name in ("items", "others"):
        shop.configure(**{name: shop.source(name)})
        [problem] = shop.take_changes()
        shop.sql(problem.partition("have its owner run: ")[2])
        shop.assert_mirrored(table=name)
    assert shop.sql("select tablename from pg_publication_tables order by 1") == [("items",), ("others",)]


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("(id int)", "has no primary key. Do not publish it"),
        ("(id int primary key deferrable)", "replica identity full"),
        ("(id int not null unique)", "replica identity full"),
        ("(id int, n int, primary key (id, n))", "which is (id, n)"),
        ("(n int, id int primary key generated always as (n) stored)", "is generated"),
        ("(code int primary key)", "has no column id"),
    ],
)
def test_a_table_that_must_not_be_published_is_refused_with_no_sql_and_no_slot(shop, definition, words):
    shop.sql(f"create table items {definition}")
    [problem] = shop.take_changes()
    assert words in problem
    assert ("publication" in problem, shop.database.slots()) == (False, [])


def test_tables_share_a_slot_and_one_reading_and_it_moves_on_while_they_are_idle(shop, monkeypatch):
    shop.make_items()
    shop.sql(
        "create table others (like items including all)",
        "alter publication headrace add table others",
        "create table noise (text text)",
    )
    shop.configure(items=shop.source(), others=shop.source("others"))
    shop.assert_mirrored()
    shop.sql(NOISE)
    assert behind(shop) > 10**6
    read, readings = slot.Slot._read, []
    monkeypatch.setattr(slot.Slot, "_read", lambda self: readings.append(self) or read(self))
    assert shop.take_changes() == []
    assert (behind(shop) < 1000, len(readings), len(shop.database.slots())) == (True, 1, 1)

    # One that fails holds the slot, so that it loses nothing, but not for ever.
    shop.sql("insert into others values (1)", f"revoke select on others from {shop.database.reader}", NOISE)
    assert "grant select" in shop.take_changes()[0]
    assert behind(shop) > 10**6
    HEALTH.of("extract/others/sg").write(shop.project.ledger, FeedHealth(current_at=0))
    shop.take_changes()
    assert behind(shop) < 1000
    shop.sql(f"grant select on others to {shop.database.reader}")
    shop.assert_mirrored(table="others")
    assert "the slot is past" in shop.causes()[0]


def test_a_long_outage_costs_no_snapshot(shop):
    shop.make_items()
    shop.assert_mirrored()
    shop.sql("delete from items where id = 1")
    HEALTH.of("extract/items/sg").write(shop.project.ledger, FeedHealth(current_at=0, error="cannot connect"))
    with DagsterInstance.ephemeral() as instance:
        context = build_sensor_context(instance=instance)
        assert database_tick(
            shop.project, context, {AssetKey(["extract", "items", "sg"])}, "postgres"
        ).run_requests
    shop.assert_mirrored()
    assert shop.said == []


def test_a_new_slot_gives_up_on_a_transaction_that_stays_open(shop, monkeypatch):
    shop.make_items()
    monkeypatch.setattr(connection, "_PREAMBLE", connection._PREAMBLE.replace("30s", "100ms"))
    with closing(psycopg2.connect(shop.database.owner_url)) as slow:
        slow.cursor().execute("create table other (n int)")
        assert "must wait for the server's open transactions" in shop.take_changes()[0]
    shop.assert_mirrored()


def test_the_log_that_a_slot_holds_is_alerted_on_and_doctor_wants_a_cap(shop):
    shop.make_items()
    shop.configure(items=shop.source(postgres={"max_slot_gb": 0.002}))
    shop.assert_mirrored()
    assert alerts(shop, incidents := Incidents()) == []
    shop.sql("create table noise (text text)", NOISE)
    shop.take_changes()  # The server needs a checkpoint before it lets go of the log.
    assert "GB of Postgres's log" in alerts(shop, incidents)[0][1]
    uncapped, heavy = shop.doctor()
    assert ("max_slot_wal_keep_size" in uncapped, "GB of the server's log" in heavy) == (True, True)
    shop.sql("alter system set max_slot_wal_keep_size = '1GB'", "select pg_reload_conf()")
    for _ in range(3):
        shop.sql("checkpoint", "insert into noise values ('')")
        shop.take_changes()
    assert (alerts(shop, incidents)[-1][0], shop.doctor()) == ("Recovered", [])
    shop.sql("alter system reset max_slot_wal_keep_size", "select pg_reload_conf()")


def test_a_removed_sources_slot_is_named_until_a_command_drops_it(shop, monkeypatch):
    shop.make_items()
    shop.assert_mirrored()
    assert "No slot is unused" in shop.sandbox.cli("source", "drop-slots").stdout
    [name], _ = shop.database.slots(), shop.configure()
    assert "headrace source drop-slots" in " ".join(shop.sandbox.cli("ingest").stderr.split())
    assert name in alerts(shop, Incidents())[0][1]
    with monkeypatch.context() as patch:
        patch.setenv("SOURCE_DATABASE", shop.database.url.rpartition("/")[0] + "/dagster")
        assert (
            f"pg_drop_replication_slot('{name}')" in shop.sandbox.cli("source", "drop-slots", status=1).stderr
        )
    shop.sandbox.cli("source", "drop-slots")
    assert (shop.database.slots(), alerts(shop, Incidents())) == ([], [])


def test_a_column_that_its_user_may_not_read_stays_out_of_the_lake(shop):
    shop.make_items()
    reader = shop.database.reader
    shop.sql(f"revoke select on items from {reader}", f"grant select (id, n) on items to {reader}")
    shop.extract()
    shop.sql("update items set note = 'secret' where id = 1")
    shop.extract()
    assert shop.rows("_raw")[0] == ('{"id":1,"n":0}',)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("{owner}", "give one that can only select"),
        ("postgresql://nobody:{password}@{host}/dagster", "password authentication failed"),
        ("postgresql://me:{password}@127.0.0.1:9/shop", "cannot connect to Postgres"),
        ("postgresql://me:1/{password}@{host}/shop", "percent-encoded"),
        ("postgresql://me:1@{password}@{host}/shop", "percent-encoded"),
        ("postgresql://me:{password}%zz@{host}/shop", "percent-encoded"),
    ],
)
def test_doctor_names_the_fault_and_never_the_password(shop, monkeypatch, url, words):
    shop.make_items()
    host = f"127.0.0.1:{shop.database.port}"
    monkeypatch.setenv(
        "SOURCE_DATABASE", url.format(owner=shop.database.owner_url, host=host, password=READER_PASSWORD)
    )
    problem = shop.doctor()[0]
    assert words in problem
    assert READER_PASSWORD not in problem


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"postgres": {"url": "postgresql://me:hunter2@host/shop"}}, "it holds a password"),
        ({"postgres": {"url": "postgresql://host/shop?password=hunter2"}}, "it holds a password"),
        ({"key": []}, "name the columns of the table's primary key"),
        ({"country": None}, "every country would get the same records"),
        ({"mongodb": {}}, "not both"),
    ],
)
def test_settings_that_could_not_mirror_a_table_are_refused(shop, settings, words):
    with pytest.raises(UsageError, match=words) as refusal:
        shop.configure(items=shop.source(**settings))
    assert "hunter2" not in str(refusal.value)
