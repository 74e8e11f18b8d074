"""One shop's story, with figures that can be checked by eye. The property test covers the rest at random."""

import re
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from headrace_assets.verification.comparing import verify
from support.projects import Sandbox, view
from support.reference_analytics import MODELS

SHOP = "https://shop.example"
AD = "?utm_source=Google&utm_medium=cpc&utm_campaign=spring&utm_term=Red+Bags&utm_content=B"
MAIL = "?utm_source=mail&utm_medium=email"
MARTS = {
    "people": "select person_id, user_id, visitors, sessions, first_channel, purchases, revenue",
    "attribution": f"select transaction_id, channel, day::text, amount, {', '.join(MODELS)}",
    "campaign_daily": "select day::text, channel, campaign_name, sessions, spend, linear_revenue",
    "activity_daily": "select day::text, active_people, new_people, active_people_7d, active_people_28d",
    "retention": "select cohort_week::text, weeks_since, people",
    "funnel_daily": "select day::text, funnel, step_number, sessions",
    "pages_daily": "select day::text, page_path, views, sessions, entrances, exits, seconds_on_page",
}
MANUAL = Path(__file__).parents[2] / "docs/analytics.md"


def page(visitor, at, path="/", **fields):
    return view(visitor, f"2026-{at}Z", context={"page": {"url": SHOP + path}}) | fields


def track(visitor, at, event, **properties):
    return view(visitor, f"2026-{at}Z", type="track", event=event, properties=properties)


def sale(name, at, amount, currency, **fields):
    made = {"id": name, "status": "paid", "created_at": f"2026-{at}Z", "amount": amount, "currency": currency}
    return made | fields


def update(sandbox):
    outcome = sandbox.update()
    return SimpleNamespace(
        built={built.model.name: built.result for built in outcome.built},
        warned={outcome.graph.tests[id].name: rows for id, rows in outcome.samples.items()},
        **{name: sandbox.rows(f"{select} from marts.{name} order by all") for name, select in MARTS.items()},
    )


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    funnels = {"shop": ["product", "cart_adds", "purchase"], "twice": ["product", "product"]}
    sandbox = Sandbox(tmp_path_factory.mktemp("shop"), countries={"sg": "Asia/Singapore"}, funnels=funnels)
    (sandbox.root / "dbt/models/marts").mkdir(parents=True)
    [example] = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.S)
    (sandbox.root / "dbt/models/marts/rolling.sql").write_text(example)
    crawler = {"userAgent": "Googlebot/2.1", "page": {"url": SHOP}}
    sandbox.land(
        "events/sg/2026-03-20/a.jsonl",
        # A second before the window of the purchase, then on its very edge.
        page("tablet", "02-14T01:59:59", userId="ann"),
        page("phone", "02-14T02:00:00", f"/{AD}"),
        page("laptop", "03-09T02:00:00", f"/{MAIL}"),
        page("laptop", "03-16T02:00:00", "/product/1", userId="ann"),
        track("laptop", "03-16T02:00:20.900", "Product Added", colour="red"),
        page("laptop", "03-16T02:00:30.900", "/checkout"),
        track("laptop", "03-16T02:01:00", "Order Completed", order_id="t1"),
        # The steps in the wrong order.
        track("other", "03-16T03:00:00", "Product Added"),
        page("other", "03-16T03:00:01", "/product/1"),
        page("other", "03-16T03:00:02", "/product/1"),
        page("crawler", "03-16T04:00:00", context=crawler),
        page(None, "03-16T05:00:00"),
    )
    sandbox.land(
        "transactions/sg/2026-03-20/a.jsonl",
        sale("t1", "03-16T02:01:00", "100.01", "sgd"),
        # On the 17th in Singapore.
        sale("t2", "03-16T16:00:00", "1000", "JPY", user_id="bob"),
        sale("t3", "03-18T01:00:00", None, "JPY"),
    )
    sandbox.land(
        "exchange_rates/2026-03-20/a.csv", b"date,currency,rate\n2026-03-01,SGD,0.5\n2026-03-17,SGD,9\n"
    )
    sandbox.land(
        "ad_spend/sg/2026-03-20/a.csv",
        b"date,source,medium,campaign,amount,currency\n2026-02-14,google,cpc,spring,1,\n"
        b"2026-02-14, Google ,CPC,Spring,19,\n2026-03-02,facebook,cpc,,8,SGD\n",
    )
    first = update(sandbox)
    sandbox.land("events/sg/2026-05-01/b.jsonl", page("phone", "05-01T02:00:00", userId="ann"))
    login = update(sandbox)
    sandbox.land("exchange_rates/2026-05-02/a.csv", b"date,currency,rate\n2026-03-17,jpy,0.006665\n")
    return SimpleNamespace(sandbox=sandbox, first=first, login=login, rate=update(sandbox))


def numbers(text):
    return tuple(map(Decimal, text.split()))


def test_a_late_login_joins_devices_into_one_person(story):
    assert story.first.people == [
        ("ann", "ann", 2, 3, "Direct", 1, Decimal("50.01")),
        ("visitor:other", None, 1, 1, "Direct", 0, 0),
        ("visitor:phone", None, 1, 1, "Paid Search", 0, 0),
    ]
    assert story.login.people == [("ann", "ann", 3, 5, "Direct", 1, Decimal("50.01")), story.first.people[1]]


def test_a_late_login_adds_the_touches_within_the_window(story):
    assert story.first.attribution[:2] == [
        ("t1", "Direct", "2026-03-16", *numbers("50.01 0 1 0 .5 .5 .666666667")),
        ("t1", "Email", "2026-03-09", *numbers("50.01 1 0 1 .5 .5 .333333333")),
    ]
    assert [row[:-1] for row in story.login.attribution[:3]] == [
        ("t1", "Direct", "2026-03-16", *numbers("50.01 0 1 0 .333333333 .4")),
        ("t1", "Email", "2026-03-09", *numbers("50.01 0 0 1 .333333334 .2")),
        ("t1", "Paid Search", "2026-02-14", *numbers("50.01 1 0 0 .333333333 .4")),
    ]
    weights = [1, 0.5, 0.5 ** (30 / 7)]
    decayed = [float(row[-1]) for row in story.login.attribution[:3]]
    assert decayed == pytest.approx([weight / sum(weights) for weight in weights], abs=1e-9)


def test_a_late_login_moves_cohorts_and_active_counts(story):
    assert story.first.retention == [
        ("2026-02-09", 0, 2),
        ("2026-02-09", 4, 1),
        ("2026-02-09", 5, 1),
        ("2026-03-16", 0, 1),
    ]
    assert story.login.retention[0] == ("2026-02-09", 0, 1)
    later = [("2026-03-09", 1, 0, 1, 1), ("2026-03-16", 2, 1, 2, 2), ("2026-05-01", 1, 0, 1, 1)]
    assert story.first.activity_daily[:2] == [("2026-02-14", 2, 2, 2, 2), ("2026-03-09", 1, 0, 1, 2)]
    assert story.login.activity_daily == [("2026-02-14", 1, 1, 1, 1), *later]


def test_a_missing_rate_makes_totals_null_and_is_named(story):
    assert ("2026-03-17", "Unattributed", None, 0, 0, None) in story.first.campaign_daily
    [missing] = story.first.warned["missing_rates"]
    assert (missing["currency"], missing["first_day"], missing["days"]) == ("JPY", date(2026, 3, 17), 1)


def test_a_late_rate_changes_only_the_amounts_that_use_it(story):
    assert "missing_rates" not in story.rate.warned
    assert set(story.rate.attribution) - set(story.login.attribution) == {
        ("t2", "Unattributed", "2026-03-17", *numbers("6.67 1 1 1 1 1 1"))
    }
    assert [story.rate.built[name].message for name in ("int_amounts", "attribution")] == [
        "2 row changes"
    ] * 2
    assert not {"sessions", "page_views", "funnel_daily", "int_purchases"} & story.rate.built.keys()


def test_no_update_rebuilds_a_model(story):
    results = [*story.login.built.values(), *story.rate.built.values()]
    assert "REBUILT" not in {result.response.get("code") for result in results}
    assert not verify(story.sandbox.project)


@pytest.mark.parametrize("model", MODELS)
def test_attributed_revenue_is_all_revenue(story, model):
    totals = f"select sum({model}_purchases), sum({model}_revenue) from marts.campaign_daily"
    assert story.sandbox.rows(totals) == [(3, Decimal("56.68"))]


def test_spend_meets_its_campaigns_sessions_and_keeps_its_row_without_any(story):
    assert [row[:5] for row in story.rate.campaign_daily if row[4]] == [
        ("2026-02-14", "Paid Search", "spring", 1, 20),
        ("2026-03-02", "Paid Social", None, 0, 4),
    ]
    assert [row["campaign_source"] for row in story.rate.warned["spend_meets_sessions"]] == ["facebook"]


def test_a_funnels_steps_count_in_order(story):
    reached = [row[1:] for row in story.first.funnel_daily if row[0] == "2026-03-16"]
    assert reached == [("shop", 1, 2), ("shop", 2, 1), ("shop", 3, 1), ("twice", 1, 2), ("twice", 2, 1)]
    assert [row[3] for row in story.first.funnel_daily if row[0] == "2026-03-09"] == [0] * 5


def test_pages_leave_out_bots(story):
    assert [row[1:] for row in story.first.pages_daily if row[0] == "2026-03-16"] == [
        ("/checkout", 1, 1, 0, 1, 29),
        ("/product/1", 3, 2, 2, 1, 31),
    ]


def test_events_have_their_session_and_properties(story):
    rows = story.sandbox.rows
    added = (
        "select event_number, properties ->> 'colour' from marts.events where event_name = 'Product Added'"
    )
    assert sorted(rows(added)) == [(1, None), (2, "red")]
    assert rows("select count(*), count(session_id), count_if(is_bot) from marts.events") == [(13, 12, 1)]
    tagged = "select campaign_term, campaign_content from marts.sessions where channel = 'Paid Search'"
    assert rows(tagged) == [("red bags", "b")]


def test_the_manuals_model_looks_back_over_a_window_of_days(story):
    assert story.login.built["rolling"].message == "1 row changes"
    rolling = story.sandbox.rows("select sessions_7d from marts.rolling order by session_date")
    assert rolling == [(2,), (1,), (2,), (1,)]
