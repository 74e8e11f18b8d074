"""Which analytics models a project gets, and the settings that it may give them."""

import pytest

from headrace_assets import stages
from headrace_resources.errors import UsageError
from support.projects import graph_of, view

MARTS = (
    "events page_views pages_daily people attribution campaign_daily activity_daily retention funnel_daily"
)
ALL_OFF = dict.fromkeys(MARTS.split(), False)


def assembled(sandbox):
    stages.dbt_project(sandbox.project)
    return {
        file.stem for file in (sandbox.root / "dbt/dbt_packages/built_in/models").glob("*/analytics/*.sql")
    }


def write_model(sandbox, name, text):
    (sandbox.root / "dbt/models/marts").mkdir(parents=True, exist_ok=True)
    (sandbox.root / "dbt/models/marts" / name).write_text(text)


@pytest.mark.parametrize(
    ("mart", "needed"),
    [
        (None, ""),
        ("pages_daily", "pages_daily int_page_views"),
        ("retention", "retention int_returns_daily int_person_history int_person_days"),
        ("attribution", "attribution int_amounts int_rates int_rates_used int_purchases"),
    ],
)
def test_a_mart_brings_only_what_it_needs(sandbox, mart, needed):
    sandbox.configure(marts=ALL_OFF | ({mart: True} if mart else {}))
    assert assembled(sandbox) == set(needed.split())


def test_there_are_none_without_events_and_transactions(sandbox):
    sandbox.configure(sources={"events": False, "transactions": False})
    assert not assembled(sandbox)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"marts": {"peple": False}}, "did you mean 'people'"),
        ({"reporting_currency": "euros"}, "not a currency code"),
        ({"funnels": {"shop": ["product", "cart_add"]}}, "funnels.shop: .* did you mean 'cart_adds'"),
        ({"funnels": {"shop": ["purchase", "product"]}}, "can only be the last step"),
        ({"attribution": {"window_days": -1}}, "attribution.window_days"),
    ],
)
def test_a_wrong_setting_is_named(sandbox, settings, said):
    sandbox.configure(**settings)
    with pytest.raises(UsageError, match=said):
        _ = sandbox.project.config


def test_a_project_keeps_its_own_models_and_sources_of_the_same_names(sandbox):
    sandbox.configure(
        countries={"sg": "Asia/Singapore"},
        marts={"activity_daily": False, "retention": False, "page_views": False, "pages_daily": False},
        sessions={"page_types": {"home": "/"}, "activities": {}, "pass_through": ["plan"]},
        sources={
            "events": {"columns": {"plan": "text"}},
            "ad_spend": {"key": "id", "columns": {"id": "text", "cost": "decimal"}},
            "exchange_rates": False,
        },
    )
    for name in ("people", "attribution", "int_purchases"):
        write_model(sandbox, f"{name}.sql", "select 'mine' as whose")
    write_model(sandbox, "home.md", "{% docs __overview__ %}Mine{% enddocs %}")
    sandbox.land(
        "events/sg/2026-03-02/a.jsonl", view("v", "01:00", plan="gold", properties={"order_id": "t"})
    )
    sandbox.land("transactions/sg/2026-03-02/a.jsonl", {"id": "t", "status": "paid", "amount": 5})
    sandbox.land("ad_spend/sg/2026-03-02/a.jsonl", {"id": "a", "cost": 3})

    outcome = sandbox.update()

    assert sandbox.rows("from marts.people union all from marts.attribution") == [("mine",)] * 2
    assert sandbox.rows("select cost from staging.stg_ad_spend") == [(3,)]
    assert sandbox.rows("select sessions, linear_revenue from marts.campaign_daily") == [(1, 5)]
    assert [outcome.graph.tests[id].name for id in outcome.samples] == ["ad_spend_is_read"]
    assert sandbox.rows("select step, sessions from marts.funnel_daily") == [("purchase", 1)]
    assert sandbox.rows("select plan from marts.events") == [("gold",)]
    [events] = [model for model in graph_of(sandbox.project).tables if model.name == "events"]
    assert events.node["columns"]["plan"]["description"]

    sandbox.configure(marts=ALL_OFF)
    sandbox.update()
    left = {name for _, name in sandbox.project.warehouse.tables()}
    assert "people" in left
    assert not left & {"events", "campaign_daily", "int_attribution", "_changes_int_amounts"}
