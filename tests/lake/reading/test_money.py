"""Orders, spend and rates in each form that their vendors give them, on made-up records."""

import json
from datetime import date, datetime
from decimal import Decimal

import pytest

from headrace_resources.errors import BadFileError, UsageError
from support.projects import jsonl
from support.reading import read, read_again

DAY, TEN, EPOCH = date(2026, 5, 4), datetime(2026, 5, 4, 10), 1777888800


def with_preset(sandbox, source, preset, content):
    """Also checks that the file names its preset where it has none, and that its lake file reads alike."""
    try:
        named = read(sandbox, source, content).parsed.profile["preset"]
    except BadFileError as error:
        named = str(error)
    assert any(name in named for name in ([preset] if isinstance(preset, str) else preset))
    sandbox.configure(sources={source: {"preset": preset}})
    found = read(sandbox, source, content)
    assert not found.rejects
    assert read_again(sandbox, source, found).select("*") == found.select("*")
    return found


def in_shop_money(amount):
    return {"shopMoney": {"amount": amount, "currencyCode": "SGD"}}


SHOPIFY_CSV = """Name,Financial Status,Currency,Total,Created at,Lineitem name,Refunded Amount,Id
#1001,partially_refunded,SGD,100.00,2026-05-04 18:00:00 +0800,Kettle,10.00,5800
#1001,,,,2026-05-04 18:00:00 +0800,Cup,,
"""
REST = {
    **{"id": 5800, "financial_status": "partially_refunded", "currency": "SGD", "created_at": f"{TEN}Z"},
    **{"total_price": "100.00", "current_total_price": "90.00", "user_id": 1, "customer": {"id": 7}},
    "line_items": [{"id": 1, "price": "50.00"}],
}
GRAPH = {
    **{"id": "gid://shopify/Order/5800", "displayFinancialStatus": "PARTIALLY_REFUNDED"},
    **{"totalPriceSet": in_shop_money("100.0"), "totalRefundedSet": in_shop_money("10.0")},
    **{"customer": {"id": "gid://shopify/Customer/7"}, "createdAt": f"{TEN}Z"},
}
SHOPIFY = {
    "download": SHOPIFY_CSV,
    "download through pandas": SHOPIFY_CSV.replace("Financial Status", "financial_status")
    .replace("Total", "total")
    .replace(",5800", ",5800.0"),
    "webhook": jsonl(REST),
    "rest": json.dumps({"orders": [REST]}, indent=1),
    "graphql": jsonl({"data": {"orders": {"edges": [{"cursor": "a", "node": GRAPH}]}}}),
    "airbyte": jsonl({"_airbyte_data": REST}),
    "fivetran": "id,user_id,customer_id,financial_status,currency,current_total_price,created_at,"
    f"_fivetran_deleted\n5800,1,7,partially_refunded,SGD,90,{TEN},false\n",
}


@pytest.mark.parametrize("form", SHOPIFY)
def test_a_shopify_order_is_one_row_net_of_refunds_and_its_buyer_is_no_member_of_staff(sandbox, form):
    found = with_preset(sandbox, "transactions", "shopify", SHOPIFY[form])
    assert found.good("id, kind, status, amount - coalesce(refunded, 0), currency, created_at, user_id") == [
        ("5800", "order", "partially_refunded", 90, "SGD", TEN, None if "download" in form else "7")
    ]


def test_an_id_that_a_spreadsheet_shortened_merges_no_orders(sandbox):
    sandbox.configure(sources={"transactions": {"preset": "shopify"}})
    with pytest.raises(BadFileError, match="spreadsheet has shortened"):
        read(sandbox, "transactions", SHOPIFY_CSV.replace(",5800", ",5.80001E+12"))


CHARGE = {
    **{"id": "ch_1", "object": "charge", "amount": 7550, "amount_refunded": 500, "currency": "usd"},
    **{"created": EPOCH, "customer": "cus_1", "status": "succeeded", "captured": True, "refunded": False},
}


def webhook(id, record):
    return {"id": id, "object": "event", "created": EPOCH, "data": {"object": record}}


STRIPE = {
    "objects": jsonl(CHARGE),
    "list": json.dumps({"object": "list", "data": [CHARGE], "has_more": False}),
    "webhooks": jsonl(webhook("evt_0", {"id": "cus_1", "object": "customer"}), webhook("evt_1", CHARGE)),
    "download": "id,Created date (UTC),Amount,Amount Refunded,Currency,Captured,Status,Customer ID\n"
    f'ch_1,{TEN},"75,50","5,00",usd,true,Paid,cus_1\n',
    "fivetran": "id,_fivetran_synced,amount,amount_refunded,captured,created,currency,customer_id,status\n"
    f"ch_1,{TEN},7550,500,TRUE,{TEN},usd,cus_1,succeeded\n",
}


@pytest.mark.parametrize("form", STRIPE)
def test_a_stripe_charge_is_in_whole_units(sandbox, form):
    found = with_preset(sandbox, "transactions", "stripe", STRIPE[form])
    assert found.good("id, kind, status in ('paid', 'succeeded'), amount, refunded, created_at, user_id") == [
        ("ch_1", "order", True, Decimal("75.5"), 5, TEN, "cus_1")
    ]
    sandbox.configure(sources={"payment_events": {"preset": "stripe"}})
    found = read(sandbox, "payment_events", STRIPE[form])
    assert found.select("payment_id, status, amount, refunded_so_far, timestamp, _reject") == [
        ("ch_1", "succeeded", Decimal("75.5"), 5, TEN, None)
    ]


def test_stripes_currencies_and_states(sandbox):
    refund = {"id": "re_1", "object": "refund", "charge": "ch_1", "amount": 500, "status": "succeeded"}
    changes = [{"currency": "jpy"}, {"currency": "kwd"}, {"captured": False}, {"refunded": True}]
    changes += [{"status": "failed", "captured": False}, {"livemode": False}]
    found = with_preset(sandbox, "transactions", "stripe", jsonl(*(CHARGE | new for new in changes), refund))
    assert found.values("amount")[:2] == [7550, Decimal("7.55")]
    assert found.values("status")[2:6] == ["pending", "refunded", "rejected", "test"]
    assert found.good("kind, refund_of, amount")[-1] == ("refund", "ch_1", 5)


GOOGLE_ROW = {
    "campaign": {"name": "Brand"},
    "segments": {"date": f"{DAY}"},
    "customer": {"currencyCode": "SGD"},
}
INSIGHT = {"date_start": f"{DAY}", "date_stop": f"{DAY}", "campaign_name": "Brand", "account_currency": "SGD"}
META_HEADER = "Reporting starts,Reporting ends,Campaign name,Reach,Amount spent (SGD)\n"
SPEND = {
    "google download": (
        f'Campaign report\n"May 4, 2026"\nDay\tCampaign\tCurrency code\tCost\n{DAY}\tBrand\tSGD\t30.50\n'
        f" --\tTotal: Campaigns\tSGD\t30.50\n{DAY}\tTotal: Account\tSGD\t99.00\n"
    ).encode("utf-16"),
    "google api": json.dumps([{"results": [GOOGLE_ROW | {"metrics": {"costMicros": "30500000"}}]}]),
    "google pipe": "segments_date,campaign_name,metrics_cost_micros,customer_currency_code\n"
    f"{DAY},Brand,30500000,SGD\n",
    "facebook download": f"{META_HEADER}{DAY},{DAY},,9,30.51\n{DAY},{DAY},Brand,9,30.50\n",
    "facebook api": json.dumps({"data": [INSIGHT | {"spend": "30.5"}], "paging": {}}),
    "facebook pipe": jsonl({"_airbyte_data": INSIGHT | {"spend": 30.5}}),
}


@pytest.mark.parametrize("form", SPEND)
def test_each_file_of_spend_is_read_by_the_preset_that_it_fits(sandbox, form):
    found = with_preset(sandbox, "ad_spend", ["google_ads", "meta_ads"], SPEND[form])
    assert found.good("date, source, medium, campaign, amount, currency") == [
        (DAY, form.split()[0], "cpc", "brand", Decimal("30.5"), "SGD")
    ]


def test_a_file_that_fits_none_of_several_presets_is_read_by_the_sources_own_columns(sandbox):
    sandbox.configure(sources={"ad_spend": {"preset": ["google_ads", "meta_ads"]}})
    found = read(sandbox, "ad_spend", f"date,source,campaign,amount\n{DAY},radio,a,5\n")
    assert found.good("source, amount") == [("radio", 5)]


def test_another_vendors_file_names_its_preset_and_a_file_with_no_cost_is_no_spend_of_0(sandbox):
    sandbox.configure(sources={"transactions": {"preset": "shopify"}, "ad_spend": {"preset": "google_ads"}})
    with pytest.raises(BadFileError, match="preset: stripe"):
        read(sandbox, "transactions", STRIPE["objects"])
    with pytest.raises(BadFileError, match="amount: missing"):
        read(sandbox, "ad_spend", f"date,campaign_name,spent\n{DAY},a,5\n")


def test_spend_of_several_days_is_not_put_on_the_first(sandbox):
    sandbox.configure(sources={"ad_spend": {"preset": "meta_ads"}})
    with pytest.raises(BadFileError, match="a row for each day"):
        read(sandbox, "ad_spend", f"{META_HEADER}{DAY},2026-05-31,Brand,9,30.50\n")


@pytest.mark.parametrize(
    ("preset", "content"),
    [
        ("ecb", "Date, USD, JPY, CYP, \n04 May 2026, 1.2500, 160, N/A, \n"),
        ("rates_api", jsonl({"base": "EUR", "date": f"{DAY}", "rates": {"USD": 1.25, "JPY": 160}})),
    ],
)
def test_a_column_for_each_currency_gives_a_row_for_each(sandbox, preset, content):
    found = with_preset(sandbox, "exchange_rates", preset, content)
    assert found.good("date, currency, precise_rate, base, per_base") == [
        (DAY, "usd", 1.25, "eur", True),
        (DAY, "jpy", 160, "eur", True),
    ]


def test_an_amount_may_name_its_currency(sandbox):
    amounts = ["USD1,200.00", "-SGD2.50", "3.00EUR", "£4", "$5"]
    found = read(sandbox, "transactions", jsonl(*({"id": text, "amount": text} for text in amounts)))
    assert found.good("amount::double, currency") == [
        (1200, "USD"),
        (-2.5, "SGD"),
        (3, "EUR"),
        (4, "GBP"),
        (5, None),
    ]


@pytest.mark.parametrize("time", ["04/May/2026:18:00:00 +0800", "[04/May/2026:10:00:00 +0000]"])
def test_a_web_servers_time(sandbox, time):
    assert read(sandbox, "transactions", jsonl({"id": 1, "created_at": time})).values("created_at") == [TEN]


def test_pages_give_their_records_but_a_records_own_list_stays_in_it(sandbox):
    pages = ['{"count": 2, "sales": [{"id": "a", "amount": 1.10}, {"id": "b"}]}', {"data": []}]
    found = read(sandbox, "transactions", jsonl(*pages, {"id": "c", "data": [{"id": "item", "amount": 1}]}))
    assert found.select("_line, id") == [(1, "a"), (2, "b"), (3, "c")]
    assert found.values("_raw")[0] == '{"id":"a","amount":1.10}'


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"preset": ["debezium", "fivetran"]}, "order changes in different ways"),
        ({"preset": "stripe", "columns": {"amount": {"scale": 60}}}, "power of ten"),
        ({"preset": "meta_ads"}, "for the source ad_spend"),
    ],
)
def test_settings_that_cannot_work_are_explained(sandbox, source, message):
    with pytest.raises(UsageError, match=message):
        sandbox.configure(sources={"transactions": source})
        assert sandbox.project.config


def test_a_projects_own_refunded_column_and_closed_status_stay_its_own(sandbox):
    sandbox.configure(
        sources={"transactions": {"columns": {"refunded": "boolean"}}},
        transactions={"closed": ["partially_refunded"]},
    )
    assert read(sandbox, "transactions", jsonl({"id": 1, "refunded": True})).values("refunded") == [True]
    assert "partially_refunded" not in sandbox.project.config.transactions.purchased
