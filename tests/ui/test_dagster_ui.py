"""One `headrace dev`, used as a person would. Each test leaves the tables right."""

import logging
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from headrace.instance import open_instance
from support.daemon import Dev, is_idle
from support.slack import Webhook

LAYERS = ["lake", "raw_events", "staging", "intermediate", "marts"]
RED = [("raw/events/au", "files"), ("raw/events/sg", "fresh")]
ASSETS = """{ assetNodes {
  assetKey { path } groupName description kinds
  owners { ... on TeamAssetOwner { team } }
  assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status } } } }
} }"""
PARTITIONS = """query($path: [String!]!) { assetNodeOrError(assetKey: {path: $path}) { ... on AssetNode {
  assetPartitionStatuses { ... on TimePartitionStatuses { ranges { status startKey endKey } } }
} } }"""


@pytest.fixture(scope="module")
def dev(shop):
    with Webhook() as webhook, Dev(shop, SLACK_WEBHOOK_URL=webhook.url) as dev:
        dev.webhook = webhook
        dev.wait_for(lambda: runs(dev) and is_idle(shop), "the sensors to load the files")
        dev.wait_for(lambda: partition_view(dev, "raw/transactions/au") == every_day(shop), "the quiet days")
        yield dev


def every_day(shop):
    return [("MATERIALIZED", shop.days[1], f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%d}")]


def runs(dev):
    with open_instance(dev.sandbox.project) as instance:
        return instance.get_runs(ascending=True)


def partition_view(dev, asset):
    node = dev.graphql(PARTITIONS, path=asset.split("/"))["assetNodeOrError"]
    return [tuple(span.values()) for span in node["assetPartitionStatuses"]["ranges"]]


def assets(dev):
    return {"/".join(node["assetKey"]["path"]): node for node in dev.graphql(ASSETS)["assetNodes"]}


def red_checks(dev):
    return sorted(
        (key, check["name"])
        for key, node in assets(dev).items()
        for check in node["assetChecksOrError"]["checks"]
        if check["executionForLatestMaterialization"]
        in ({"status": "FAILED"}, {"status": "EXECUTION_FAILED"})
    )


def launch(page, button, days):
    page.get_by_role("button", name=button).first.click()
    dialog = page.get_by_role("dialog")
    choice = dialog.get_by_role("textbox").first
    choice.fill(days)
    choice.press("Enter")
    dialog.get_by_role("button", name=re.compile("^Launch")).click()
    expect(dialog).to_be_hidden()


def see_success(page, dev, earlier):
    """Waits for what was launched, finds it green in the list of runs, and returns its runs."""

    def has_ended():
        with open_instance(dev.sandbox.project) as instance:
            going = [backfill for backfill in instance.get_backfills() if not backfill.backfill_end_timestamp]
        return not going and len(runs(dev)) > len(earlier) and is_idle(dev.sandbox)

    page.goto("about:blank")
    dev.wait_for(has_ended, "the runs")
    launched = runs(dev)[len(earlier) :]
    assert [run.status.value for run in launched] == ["SUCCESS"] * len(launched)
    page.goto(f"{dev.url}/runs")
    row = page.get_by_role(
        "link", name=launched[0].tags.get("dagster/backfill", launched[0].run_id[:8])
    ).first
    row.click()
    expect(page.get_by_text(re.compile("^(Success|Succeeded)$")).first).to_be_visible()
    return launched


def test_the_graph_tells_what_the_sensors_did(page, dev, shop):
    page.goto(f"{dev.url}/asset-groups")
    groups = [
        page.locator("foreignObject").get_by_text(name, exact=True).bounding_box()["x"] for name in LAYERS
    ]
    assert groups == sorted(set(groups))

    for key, node in assets(dev).items():
        assert node["description"] and node["kinds"], key
        assert node["owners"] == [
            {"team": "engineering" if key.startswith(("lake/", "raw/")) else "analytics"}
        ], key
    assert red_checks(dev) == RED
    for asset in ("raw/events/sg", "raw/transactions/au", "staging/stg_events", "marts/sessions"):
        assert partition_view(dev, asset) == every_day(shop)

    page.goto(f"{dev.url}/assets/marts/sessions")
    for text in (
        "One row per session.",
        "session_number",
        "Its place among the visitor's sessions",
        "dispatcher",
    ):
        expect(page.get_by_text(text).first).to_be_visible()


def test_an_alert_links_to_its_run(page, dev):
    [alert] = dev.wait_for(
        lambda: [a for a in dev.webhook.alerts if a.title.startswith("Failed")], "the alert"
    )
    assert alert.title == "Failed: raw/events/au"
    page.goto(alert.link)
    expect(page.get_by_role("link", name="update").first).to_be_visible()


def test_a_runs_page_has_each_result_a_warning_and_dbts_log(page, dev):
    page.goto(f"{dev.url}/runs/{runs(dev)[0].run_id}")
    with open_instance(dev.sandbox.project) as instance:
        said = {(entry.level, entry.user_message) for entry in instance.all_logs(runs(dev)[0].run_id)}
    assert (logging.INFO, "marts.sessions: rebuilt: it is new") in said
    assert any(level == logging.WARNING and "events/au" in text for level, text in said)
    page.get_by_role("button", name="stdout").click()
    page.get_by_placeholder("Select a step").click()
    page.get_by_role("menuitem").first.click()
    expect(page.get_by_text("Completed successfully").first).to_be_visible()


def test_materialize_one_day_of_one_country(page, dev, shop):
    earlier = runs(dev)
    page.goto(f"{dev.url}/assets/raw/events/sg")
    launch(page, "Materialize", shop.days[1])
    [run] = see_success(page, dev, earlier)
    assert run.tags["dagster/partition"] == shop.days[1]
    assert shop.rows("select count(*) from raw.events_sg") == [(3,)]


def test_backfill_a_range_of_sessions_in_one_run(page, dev, shop):
    earlier = runs(dev)
    shop.project.warehouse.execute(["update marts.sessions set event_count = 99"])
    page.goto(f"{dev.url}/assets/marts/sessions")
    launch(page, "Materialize", f"[{shop.days[1]}...{shop.days[2]}]")
    assert len(see_success(page, dev, earlier)) == 1
    assert shop.rows("select event_count from marts.sessions order by session_date") == [(1,), (1,), (99,)]
    shop.project.warehouse.execute(["update marts.sessions set event_count = 1"])


def test_materialize_all_on_the_update_job_is_one_run_of_every_asset(page, dev, shop):
    earlier = runs(dev)
    shop.project.warehouse.execute(["update marts.sessions set event_count = 99"])
    page.goto(f"{dev.url}/locations/headrace/jobs/update")
    launch(page, "Materialize all", f"[{shop.days[1]}...{shop.days[-1]}]")
    [run] = see_success(page, dev, earlier)
    with open_instance(shop.project) as instance:
        made = [entry.asset_materialization for entry in instance.all_logs(run.run_id)]
    assert {found.asset_key.to_user_string() for found in made if found} == assets(dev).keys()
    assert shop.rows("select event_count from marts.sessions") == [(1,)] * 3
    assert red_checks(dev) == RED
    assert " - DEBUG - " not in dev.log.read_text()
