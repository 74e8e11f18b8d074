"""From a URL to revenue by the command line, and what the sensor and the clean-up job do."""

import yaml
from dagster import AssetKey, DagsterInstance, build_sensor_context

from headrace.sensors.databases import database_tick
from support.postgres import READER_PASSWORD
from support.projects import NO_ANALYTICS, only, view


def files_holding(sandbox, text):
    return [path for path in sandbox.root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_from_a_url_to_revenue_and_an_erasure(shop):
    sandbox, sources = shop.sandbox, only("events", "transactions")
    sandbox.configure(countries={"sg": "Asia/Singapore"}, sources=sources)
    shop.sql(
        """create table orders (
            id bigint primary key, user_id text, status text, total numeric(12, 2), currency text,
            created_at timestamptz default '2026-03-02 10:05Z'
        )""",
        "insert into orders values (1, 'ann', 'new', 10.49, 'SGD'), (2, 'bob-the-buyer', 'paid', 5, 'SGD')",
    )
    said = sandbox.cli("source", "add", "transactions", shop.database.url, "--table", "orders").stderr
    assert "create publication headrace for table public.orders;" in " ".join(said.split())
    assert "amount" in said
    shop.sql("create publication headrace for table public.orders")
    drafted = yaml.safe_load((sandbox.root / "headrace.yaml").read_text())["sources"]
    drafted["transactions"]["columns"] = {"amount": {"from": "total"}}
    sandbox.configure(sources=drafted, marts=NO_ANALYTICS)
    sandbox.land("events/sg/2026-03-02/a.jsonl", view("v", "10:00", properties={"order_id": "1"}))

    sandbox.cli("ingest")
    shop.sql("update orders set status = 'paid' where id = 1")
    sandbox.cli("erase", "--user", "bob-the-buyer", "--yes")
    shop.sql("update orders set total = 6 where id = 2", "update orders set total = 11.49 where id = 1")
    sandbox.cli("run")
    assert sandbox.rows("select revenue::text from marts.sessions") == [("11.490000000",)]
    assert sandbox.rows("select id from staging.stg_transactions") == [("1",)]
    assert "Nothing new" in sandbox.cli("run").stdout
    assert files_holding(sandbox, READER_PASSWORD) == files_holding(sandbox, "bob-the-buyer") == []


def test_source_add_takes_types_and_key_from_the_catalogue(shop):
    shop.configure()
    shop.sql(
        "create domain cents as numeric(12, 2)",
        """create table "Lines" (
            "orderId" int, "Line No" smallint, zip text, price cents, wei numeric(40, 18), country text,
            user_id uuid, tags text[], at timestamptz, primary key ("orderId", "Line No")
        )""",
        """insert into "Lines" values (1, 1, '01234', 1.5, 0.000000000000000001, 'de')""",
        """create publication headrace for table "Lines" """,
        "create table keyless (n int)",
    )
    shop.sandbox.cli("source", "add", "lines", shop.database.url, "--table", '"Lines"')
    shop.project = shop.sandbox.project
    source = shop.project.config.sources["lines"]
    assert (source.key, source.person) == (["order_id", "line_no"], ["user_id"])
    assert [column.type for column in source.columns.values()][:-1] == [
        *("integer", "integer", "text", "decimal", "text", "text", "text", "json", "timestamp")
    ]
    assert shop.take_changes() == []
    shop.sandbox.load()
    assert shop.sandbox.rows("select zip, wei, country_name from raw.lines_all") == [
        ("01234", "0.000000000000000001", "de")
    ]
    assert (
        "no primary key" in shop.sandbox.cli("source", "add", "keyless", shop.database.url, status=2).stderr
    )
    assert files_holding(shop.sandbox, READER_PASSWORD) == []


def test_the_sensor_requests_what_is_due_and_moves_the_slot_on(shop):
    key = AssetKey(["extract", "items", "sg"])

    def tick():
        with DagsterInstance.ephemeral() as instance:
            result = database_tick(shop.project, build_sensor_context(instance=instance), {key}, "postgres")
        return [(request.asset_selection, *request.tags.values()) for request in result.run_requests]

    shop.make_items()
    assert tick() == [([key], "snapshot")]
    shop.extract()
    [(position,)] = shop.sql("create table noise (n int)", "select pg_current_wal_flush_lsn()")
    assert tick() == []
    assert shop.sql(f"select confirmed_flush_lsn >= '{position}' from pg_replication_slots") == [(True,)]
    shop.sql("delete from items")
    assert tick() == [([key], "changes")]
