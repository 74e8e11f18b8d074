"""From a URI to `marts.accounts`, by the command line and by the daemon."""

import json
from datetime import UTC, datetime

from bson import ObjectId
from dagster import AssetKey, build_sensor_context

from headrace.alerts.incidents import Incidents
from headrace.alerts.lag import watch_lag
from headrace.instance import open_instance
from headrace_assets.extract.feeds import HEALTH, FeedHealth
from support.aws import cloud as cloud
from support.daemon import Daemon, is_idle
from support.mongodb import PASSWORD

USERS = {"uri": "${MONGO_URI}", "database": "shop_{country}", "collection": "users"}


def runs(sandbox):
    with open_instance(sandbox.project) as instance:
        return [(run.job_name, run.status.value) for run in instance.get_runs(ascending=True)]


def files_holding(sandbox, text):
    files = (path for path in sandbox.root.rglob("*") if path.is_file())
    return [
        path
        for path in files
        if any(form in path.read_bytes() for form in (text.encode(), text.upper().encode()))
    ]


def test_run_mirrors_users_survives_a_missing_collection_and_erases(shop, server):
    sandbox, users, gone = shop.sandbox, shop.database.users, ObjectId()
    sandbox.configure(
        sources={"events": False, "transactions": False, "payment_events": False, "users": {"mongodb": USERS}}
    )
    newer = {"_id": "ann", "email": "first@x", "updatedAt": datetime(2026, 5, 1, tzinfo=UTC)}
    users.insert_many([newer, {"_id": "bob"}, {"_id": gone, "email": "gone@x"}])

    def accounts():
        return sandbox.rows("select country, user_id, email from marts.accounts order by all")

    said = sandbox.cli("run", status=1).stderr
    assert "extract/users/au: there is no collection shop_au.users" in said
    assert len(accounts()) == 3

    server.admin.shop_au.users.insert_one({"_id": "ann", "email": "au@x"})
    users.delete_many({"_id": {"$in": ["ann", "bob"]}})
    sandbox.cli("ingest")
    users.insert_one({"_id": "ann", "email": "again@x"})  # With no updatedAt, it still wins.
    sandbox.cli("erase", "--user", str(gone), "--yes")
    users.update_one({"_id": gone}, {"$set": {"email": "back@x"}})
    sandbox.cli("run")
    assert accounts() == [("au", "ann", "au@x"), ("sg", "ann", "again@x")]

    before = runs(sandbox)
    assert "Nothing new" in sandbox.cli("run").stdout
    assert runs(sandbox) == before
    assert [status for job, status in before if job == "extract"] == ["FAILURE", "SUCCESS"]
    assert files_holding(sandbox, PASSWORD) == files_holding(sandbox, str(gone)) == []
    sandbox.cli("verify")


def test_source_add_drafts_a_source_that_works(shop, server):
    shop.database.orders.insert_many({"_id": ObjectId(), "total": 19.99, "paid": True} for _ in range(3))
    shop.sandbox.cli("source", "add", "orders", server.uri.replace("/?", "/shop_sg.orders?"))
    shop.sandbox.cli("ingest")
    jobs = json.loads(shop.sandbox.cli("jobs", "--format", "json").stdout)
    assert [(job["source"], job["rows"]) for job in jobs] == [("orders", 3)]
    assert files_holding(shop.sandbox, PASSWORD) == []


def test_the_daemon_takes_changes_in_with_the_lake_on_s3_and_never_writes_to_landing(shop, cloud):
    sandbox, landing = shop.sandbox, cloud.bucket()
    schedules = dict.fromkeys(["catch_up", "verify", "clean_up"])
    sandbox.configure(
        landing=f"s3://{landing}", lake=f"s3://{cloud.bucket()}", ledger=cloud.ledger(), schedules=schedules
    )
    shop.items.insert_many([{"_id": 1}, {"_id": 2}])
    ledger = sandbox.project.ledger
    with Daemon(sandbox) as daemon:
        daemon.wait_for(lambda: any(ledger.between()), "the snapshot")
        shop.items.delete_one({"_id": 1})
        daemon.wait_for(lambda: len(list(ledger.between())) == 2, "the change")
        daemon.wait_for(lambda: is_idle(sandbox), "the update")
    assert sandbox.rows("select id from staging.stg_items") == [("2",)]
    assert cloud.client("s3").list_objects_v2(Bucket=landing)["KeyCount"] == 0
    with open_instance(sandbox.project) as instance:
        latest = instance.get_latest_materialization_event(AssetKey(["extract", "items", "sg"]))
        assert "lag_seconds" in latest.asset_materialization.metadata


def test_lag_is_alerted_on_with_its_cause_until_it_ends(shop):
    incidents, feed = Incidents(), shop.extractor.feed
    shop.items.drop()
    HEALTH.of(feed.name).write(shop.project.ledger, FeedHealth(current_at=FeedHealth().current_at - 3600))
    assert shop.work() == ["BLOCKED"]
    watch_lag(shop.project, build_sensor_context(), incidents)
    shop.items.insert_one({})
    shop.extract()
    watch_lag(shop.project, build_sensor_context(), incidents)
    assert [alert.state for alert in incidents.unsent] == ["Stale", "Recovered"]
    assert "60 minutes behind MongoDB: there is no collection" in incidents.unsent[0].cause
