import re
from datetime import datetime
from decimal import Decimal

import pytest

from headrace.drafting import add_source, landing_folder
from headrace_resources.errors import UsageError
from support.projects import jsonl
from support.reading import read

ORDERS = """Orders, May

Order ID;Country;Postal;Total;Qty;Paid;Updated At;Due;customerId;名前
7;SG;01234;1.234,50;3;yes;13/05/2026 10:00;01/06/2026;5;x
7;SG;54321;2;4;no;14/05/2026 10:00;02/06/2026;5;y
"""


def add(sandbox, name, content):
    sample = sandbox.root / "sample"
    sample.write_bytes(content.encode() if isinstance(content, str) else content)
    added = add_source(sandbox.root / "headrace.yaml", "dev", name, sample)
    source = sandbox.project.config.sources[name]
    return added, source, {name: column.type for name, column in source.columns.items()}


def unfilled(added):
    return re.findall("No field gives (.*?),", "\n".join(added.doubts))


def test_a_spreadsheet_export_becomes_a_source_that_reads_it(sandbox):
    added, source, types = add(sandbox, "orders", ORDERS)
    assert "headrace source add transactions" in added.doubts.pop()
    assert types == {
        **dict.fromkeys(["order_id", "country_name", "postal", "customer_id", "column_10"], "text"),
        **{"total": "decimal", "qty": "integer", "paid": "boolean", "updated_at": "timestamp", "due": "date"},
    }
    assert (source.shape, source.key, source.version) == ("changes", ["order_id"], "updated_at")
    assert (source.decimal, source.date_order, source.person, added.doubts) == (
        ",",
        "dmy",
        ["customer_id"],
        [],
    )
    assert read(sandbox, "orders", ORDERS).good("total, column_10") == [(Decimal("1234.5"), "x"), (2, "y")]


def test_nested_and_mongo_fields_become_columns(sandbox):
    row = {"_id": {"$oid": "a"}, "at": {"$date": 1778752800000}, "geo": {"city": "Perth"}, "tags": [1]}
    _, source, types = add(sandbox, "visits", jsonl(row))
    assert types == {"id": "text", "at": "timestamp", "geo_city": "text", "tags": "json"}
    assert (source.shape, source.key) == ("changes", ["id"])


def test_what_the_sample_leaves_open_is_said_and_not_guessed(sandbox):
    added, source, _ = add(sandbox, "lines", "customer_id,price\n1,150.000\n2,160.000\n")
    assert (source.key, source.decimal) == ([], None)
    assert "set `key`" in added.doubts[0]
    assert "`decimal`" in added.doubts[1]


@pytest.mark.parametrize(
    "before",
    [
        "",
        "# Only a comment",
        "sources:  # none yet\n  # users: false\nlanding: in\n",
        "sources:\r\n    # off\r\n    users: false\r\n",
        "sources: {users: false}  # off\n",
        "sources: {}\n",
    ],
)
def test_the_configuration_only_gains_text(sandbox, before):
    file = sandbox.root / "headrace.yaml"
    file.write_bytes(before.encode())
    _, _, types = add(sandbox, "notes", "id,no,a: b #c\n1,2,x\n")
    after = iter(file.read_bytes().decode())
    assert all(letter in after for letter in before)
    assert list(types) == ["id", "no", "a_b_c"]
    assert sandbox.project.config.sources["users"].enabled == (
        "users: false\n" in before or "users" not in before
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("My Orders", "id\n1\n", "lower-case"),
        ("orders", "", "no readable rows"),
    ],
)
def test_a_mistake_changes_nothing(sandbox, name, content, message):
    before = (sandbox.root / "headrace.yaml").read_text()
    with pytest.raises(UsageError, match=message):
        add(sandbox, name, content)
    assert (sandbox.root / "headrace.yaml").read_text() == before


def test_the_command_says_where_files_go(sandbox):
    (sandbox.root / "orders.csv").write_text(ORDERS)
    assert (
        "landing/orders/<country>/<YYYY-MM-DD>/"
        in sandbox.cli("source", "add", "orders", "orders.csv").stdout
    )


def test_an_orders_file_is_mapped_to_the_built_in_source(sandbox):
    added, _, _ = add(sandbox, "transactions", ORDERS)
    assert unfilled(added) == ["the status", "currency", "created_at"]
    assert read(sandbox, "transactions", ORDERS).good("id, kind, user_id, status, amount")[0] == (
        *("7", "order", "5", "paid", Decimal("1234.5")),
    )
    with pytest.raises(UsageError, match="exists"):
        add(sandbox, "transactions", ORDERS)


def test_a_vendors_file_gets_its_preset(sandbox):
    assert add(sandbox, "events", "\t".join(["web"] * 131) + "\n")[0].entry == "events:\n  preset: snowplow\n"
    change = {
        "before": None,
        "after": {"id": 1, "price": "2.50"},
        "op": "c",
        "source": {"ts_ms": 1778752800000},
    }
    added, source, types = add(sandbox, "plans", jsonl(change))
    assert (source.preset, source.key, source.version, added.doubts) == ("debezium", ["id"], "changed_at", [])
    assert types == {
        **{"log_position": "text", "is_truncate": "boolean", "changed_at": "timestamp", "deleted": "boolean"},
        **{"id": "text", "price": "decimal"},
    }


def test_a_source_of_ones_own_named_ad_spend_is_not_merged_with_the_built_in_one(sandbox):
    sandbox.configure(sources={"ad_spend": {"columns": {"day": "date", "amount": "float"}}})
    assert list(sandbox.project.config.sources["ad_spend"].columns) == ["day", "amount"]
    sandbox.configure(sources={"ad_spend": {"columns": {"amount": {"from": "cost"}}}})
    assert sandbox.project.config.sources["ad_spend"].key == ["date", "source", "medium", "campaign"]


def test_an_orders_buyer_time_and_units_are_found_and_its_further_lines_left_out(sandbox):
    table = "Order,user_id,customer_id,Created date (UTC),Status,Total (SGD),Item\n"
    table += "1,staff,ann,2026-05-04 10:00,paid,75.00,Kettle\n1,,,,,,Cup\n"
    added, _, _ = add(sandbox, "transactions", table)
    assert added.doubts == []
    assert read(sandbox, "transactions", table).select("user_id, created_at, amount, currency") == [
        ("ann", datetime(2026, 5, 4, 10), 75, "SGD")
    ]


def test_spend_in_micros_is_scaled_and_its_empty_columns_are_named(sandbox):
    page = jsonl({"data": [{"day": "2026-05-04", "campaign_name": "a", "spend_micros": 1_500_000}]})
    added, _, _ = add(sandbox, "ad_spend", page)
    assert unfilled(added) == ["currency", "source", "medium"]
    assert read(sandbox, "ad_spend", page).values("amount") == [Decimal("1.5")]


@pytest.mark.parametrize(
    ("table", "per_base"),
    [
        ("date,currency,rate\n2026-05-04,JPY,160\n", True),
        ("date,currency,rate\n2026-05-04,JPY,0.0063\n", None),
        ("date,EUR,JPY\n2026-05-04,0.85,160\n", True),
    ],
)
def test_rates_are_drafted_the_way_round_that_they_are_quoted(sandbox, table, per_base):
    added, _, _ = add(sandbox, "exchange_rates", table)
    assert unfilled(added) == ["the base"]
    assert read(sandbox, "exchange_rates", table).good("currency, per_base")[-1] == ("jpy", per_base)
    assert landing_folder(sandbox.project.config, "exchange_rates") == "exchange_rates/<YYYY-MM-DD>/"


def test_a_delete_marker_that_is_not_used_is_named(sandbox):
    added, source, _ = add(sandbox, "products", "sku,price,removed_at\nK-1,49.90,\n")
    assert source.shape == "changes"
    assert [doubt.split()[0] for doubt in added.doubts] == ["removed_at"]


def test_a_sample_that_would_fail_is_not_said_to_need_no_settings(sandbox):
    added, _, _ = add(sandbox, "users", "colour\nred\n")
    assert "needs no settings" not in added.summary
    assert "would fail" in added.doubts[0]
