"""One project through three updates: the order of changes, parts of spend, rates, and the calendar's ends."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from headrace_assets.verification.comparing import verify
from support.projects import Sandbox, only, view

EPOCH_MS = 1777888800000
FIRST, LAST = "0001-01-01T00:00:00Z", "9999-12-31T23:00:00Z"
TABLE = {"key": "id", "per_country": False, "columns": {"id": "text", "status": "text"}}
PIPES = {
    "debezium": TABLE | {"preset": "debezium"},
    "singer": TABLE | {"preset": "singer"},
    "dms": TABLE | {"preset": "dms", "header": ["id", "status"]},
    "fivetran": TABLE | {"preset": "fivetran"},
}
WHOLE = ("REBUILT", "RECOMPUTED")
PHONE = "Mozilla/5.0 (Linux; Android 9; CUBOT X19) AppleWebKit/537.36 Chrome/120.0 Mobile Safari/537.36"


def change(op, id, status, second, **position):
    row = id and {"id": id, "status": status}
    return {"op": op, "after": row, "source": {"ts_ms": EPOCH_MS + second * 1000} | position}


def record(id, version):
    return {
        "type": "RECORD",
        "stream": "s",
        "version": version,
        "record": {"id": id, "status": f"v{version}"},
    }


def activate(version):
    return {"type": "ACTIVATE_VERSION", "stream": "s", "version": version}


def sale(id, at, amount=1, currency=None):
    return {"id": id, "status": "paid", "created_at": at, "amount": amount, "currency": currency}


def update(sandbox):
    outcome = sandbox.update()
    return SimpleNamespace(
        done_whole={
            built.model.name for built in outcome.built if built.result.response.get("code") in WHOLE
        },
        warned={outcome.graph.tests[id].name: rows for id, rows in outcome.samples.items()},
        **{name: dict(sandbox.rows(f"select id, status from staging.stg_{name}")) for name in PIPES},
    )


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    sandbox = Sandbox(
        tmp_path_factory.mktemp("money"),
        countries={"sg": "Asia/Singapore", "us": "America/Los_Angeles"},
        sources=only("events", "transactions", "payment_events", "ad_spend", "exchange_rates") | PIPES,
    )
    land = sandbox.land
    land(
        "debezium/2026-05-04/a", change("u", "a", "paid", 0, lsn=1000), change("u", "b", "paid", 9, lsn=1010)
    )
    land("debezium/2026-05-04/b", change("c", "a", "new", 1, lsn=999))
    land("singer/2026-05-04/a", activate(9), record("a", 9), record("b", 9))
    land("dms/2026-05-04/20260504-1.csv", b"U,1,paid\nD,2,new\n")
    land("dms/2026-05-04/LOAD00000001.csv", b"1,new\n2,new\n3,new\n")
    land("fivetran/2026-05-04/a", b"id,status,_fivetran_deleted\na,paid,false\nb,paid,true\n")
    land("events/sg/2026-05-04/a", view("phone", "10:00", context={"userAgent": PHONE}))
    land("exchange_rates/2026-05-04/a", b"date,currency,rate\n2026-05-04,VND,0.0000393712345678\n")
    land("exchange_rates/2026-05-04/b", b"date,currency,rate\n2026-05-04,JPY,160\n")
    land("exchange_rates/2026-05-04/c", b"date,currency,rate\n2026-05-04,SGD,0.75\n2026-05-05,SGD,1.33\n")
    sales = [("VND", 4, 10**12), ("JPY", 4, 1), ("SGD", 4, 1), ("SGD", 5, 1)]
    land(
        "transactions/sg/2026-05-04/a",
        *(sale(f"{code}{day}", f"2026-05-0{day}", amount, code) for code, day, amount in sales),
    )
    header = b"date,campaign,amount,currency\n"
    land("ad_spend/sg/2026-05-04/a", header + "2026-05-04,Cafe\u0301,9,\n".encode())
    land("ad_spend/sg/2026-05-04/b", header + "2026-05-04,Café,1,\n2026-05-04,Caf%C3%A9,4,SGD\n".encode())
    first = update(sandbox)

    land("debezium/2026-05-05/a", change("t", None, None, 5, lsn=1005))
    land("singer/2026-05-05/a", record("b", 10), activate(10))
    for country in ("sg", "us"):
        land(f"transactions/{country}/2026-05-05/a", sale("first", FIRST), sale("last", LAST))
        land(f"events/{country}/2026-05-05/a", view("last", LAST, properties={"order_id": "last"}))
        payments = ({"event_id": at, "payment_id": at, "timestamp": at} for at in (FIRST, LAST))
        land(f"payment_events/{country}/2026-05-05/a", *payments)
        land(f"ad_spend/{country}/2026-05-05/a", header + b"0001-01-01,a,1,\n9999-12-31,a,1,\n")
    truncated = update(sandbox)

    land("singer/2026-05-06/a", activate(10), record("c", 10))
    land(
        "debezium/2026-05-06/a", change("c", "late", "new", 4, lsn=1004), change("c", "a", "new", 5, lsn=1006)
    )
    return SimpleNamespace(sandbox=sandbox, first=first, truncated=truncated, later=update(sandbox))


def test_changes_go_by_their_position_and_follow_their_full_load(story):
    assert story.first.debezium == {"a": "paid", "b": "paid"}
    assert story.first.dms == {"1": "paid", "3": "new"}
    assert story.first.fivetran == {"a": "paid"}


def test_a_truncate_removes_what_came_before_it_however_late_that_arrives(story):
    assert story.truncated.debezium == {"b": "paid"}
    assert story.later.debezium == {"a": "new", "b": "paid"}


def test_a_new_version_of_a_table_removes_the_rows_of_the_old(story):
    assert story.first.singer == {"a": "v9", "b": "v9"}
    assert story.later.singer == {"b": "v10", "c": "v10"}


def test_only_a_new_truncate_recomputes_a_table_and_the_tables_equal_a_rebuild(story):
    assert (story.truncated.done_whole, story.later.done_whole) == ({"stg_debezium", "stg_singer"}, set())
    assert not verify(story.sandbox.project)


def test_a_rate_keeps_its_digits(story):
    amount = "select amount from marts.attribution where transaction_id = 'VND4'"
    assert story.sandbox.rows(amount) == [(Decimal("39371234.57"),)]


def test_rates_that_are_upside_down_or_jump_are_named(story):
    found = {(row["currency"], row["problem"][:5]) for row in story.first.warned["doubtful_rates"]}
    assert found == {("JPY", "is im"), ("SGD", "jumps")}


def test_parts_add_up_in_their_own_currencies_and_an_overruled_file_is_named(story):
    spent = "select campaign_name, spend from marts.campaign_daily where day = '2026-05-04' and spend > 0"
    assert story.sandbox.rows(spent) == [("café", 4)]
    [files] = story.first.warned["stg_ad_spend_files_agree"]
    assert (files["counted_file"][-1], files["overruled_file"][-1]) == ("b", "a")


def test_times_at_the_ends_of_the_calendar_keep_their_day(story):
    for table, day in ("attribution", "day"), ("payments", "payment_date"), ("campaign_daily", "day"):
        ends = f"select distinct {day}::text from marts.{table} where year({day}) != 2026 order by 1"
        assert story.sandbox.rows(ends) == [("0001-01-01",), ("9999-12-31",)]


def test_a_phone_named_like_a_bot_is_none(story):
    assert story.sandbox.rows("select is_bot from marts.sessions where visitor_id = 'phone'") == [(False,)]
