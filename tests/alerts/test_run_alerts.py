"""Failed runs and models, and the delivery of alerts."""

import logging
import re
import socket

import pytest
from dagster import AssetSpec, DagsterEvent, Definitions

from headrace.jobs import export_definitions, pipeline_definitions
from headrace.launcher.tags import UNSETTLED
from headrace.problems import find_problems
from headrace_assets import stages
from headrace_assets.models.graph import last_good_graph
from headrace_assets.steps import DUE, SCOPE
from headrace_resources.errors import HeadraceError
from support.own_runs import own_run
from support.slack import SECRET


def end_run(watch, job, error=None, tags=None):
    run = watch.instance.add_run(own_run(job, tags=tags))
    if error:
        watch.instance.report_run_failed(run, error)
    else:
        watch.instance.report_dagster_event(DagsterEvent("PIPELINE_SUCCESS", job), run.run_id)
    return f"http://127.0.0.1:3000/runs/{run.run_id}"


def test_a_job_is_one_incident_until_it_succeeds(watch):
    link = end_run(watch, "update", "The run's process is gone.")
    end_run(watch, "update", "Again.")
    end_run(watch, "verify")
    [alert] = watch.tick()
    assert (alert.title, alert.cause, alert.link) == (
        "Failed: update job",
        "The run's process is gone.",
        link,
    )
    assert watch.tick() == []
    link = end_run(watch, "update")
    end_run(watch, "update")
    assert [(alert.title, alert.link) for alert in watch.tick()] == [("Recovered: update job", link)]


def test_ingest_runs_that_the_dispatcher_retries_are_no_incident(watch):
    end_run(watch, "ingest", "Your Spot Task was interrupted.", UNSETTLED)
    assert watch.tick() == []
    end_run(watch, "ingest", "Started by hand, so nothing retries it.")
    assert watch.titles() == ["Failed: ingest job"]


def test_successes_are_told_on_request(sandbox, watch):
    sandbox.configure(alerts={"on_success": True})
    end_run(watch, "ingest")
    link = end_run(watch, "update")
    assert [(alert.title, alert.link) for alert in watch.tick()] == [("Succeeded: update job", link)]
    assert watch.tick() == []


def test_alerts_wait_in_order_while_slack_refuses_them(watch):
    watch.webhook.status = 429
    jobs = [f"job_{number}" for number in range(9)]
    for job in jobs:
        end_run(watch, job, "&" * 5000)
        end_run(watch, job)
    assert watch.tick() == []
    assert "18 alerts will be sent again" in watch.said
    with pytest.raises(HeadraceError, match="status 429"):
        watch.tick()
    watch.webhook.status = 200
    assert watch.titles() == [f"{state}: {job} job" for job in jobs for state in ("Failed", "Recovered")]
    assert watch.tick() == []


def test_a_surge_of_runs_is_read_over_several_ticks(watch, monkeypatch):
    monkeypatch.setattr("headrace.alerts.runs._RUNS_PER_TICK", 2)
    for error in ("first", None, None, None, "second"):
        end_run(watch, "update", error)
    told = [[alert.cause for alert in watch.tick()] for _ in range(4)]
    assert told == [["first", "A later run succeeded."], [], ["second"], []]


@pytest.mark.parametrize("form", ["http://127.0.0.1:{port}/{secret}", "{secret}"])
def test_the_webhook_is_never_shown(watch, monkeypatch, caplog, form):
    caplog.set_level(logging.INFO)
    end_run(watch, "update", "Broken.")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SLACK_WEBHOOK_URL", form.format(port=refusing.getsockname()[1], secret=SECRET))
        watch.tick()
        with pytest.raises(HeadraceError, match="cannot be reached") as raised:
            watch.tick()
    assert SECRET not in f"{watch.said} {watch.cursor} {raised.value} {caplog.text}"
    assert raised.value.__context__ is None and raised.value.__cause__ is None


def test_an_empty_variable_turns_alerts_off(watch, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", "")
    end_run(watch, "update", "Broken.")
    assert watch.tick() == []
    assert watch.said.startswith("Alerts are off")


def test_real_runs_name_the_model_the_test_and_the_file(sandbox, watch):
    off = ["events", "transactions", "payment_events", "users", "profiles", "wallets", "referrals"]
    sandbox.configure(sources=dict.fromkeys(off, False) | {"notes": {"columns": {"id": "text"}}})
    watch.definitions = Definitions([AssetSpec(["marts", "refunds"], owners=["team:finance"])])
    models = sandbox.root / "dbt/models/marts"
    models.mkdir(parents=True)
    (models / "refunds.sql").write_text("select no_such_column")
    (models / "fees.sql").write_text("select null as fee, upper('secret') as payer")
    (models / "totals.sql").write_text("select id::integer as total from {{ ref('stg_notes') }}")
    (models / "fees.yml").write_text("models: [{name: fees, columns: [{name: fee, data_tests: [not_null]}]}]")
    sandbox.land("notes/sg/2026-03-02/a.jsonl", b'{"id": "cut sho')
    sandbox.land("notes/au/a.jsonl", *[{"id": "SECRET"}] * 20, *["{SECRET"] * 10)

    def graph():
        return last_good_graph(stages.dbt_project(sandbox.project))

    def listed():
        kinds = ("files", "rejects", "model", "test", "export")
        return {problem.asset for problem in find_problems(sandbox.project) if problem.kind in kinds}

    def export():
        job = export_definitions(sandbox.project, graph()).resolve_job_def("export")
        run = job.execute_in_process(instance=watch.instance, raise_on_error=False)
        return f"http://127.0.0.1:3000/runs/{run.run_id}"

    def update():
        job = pipeline_definitions(sandbox.project, graph()).resolve_job_def("update")
        today = job.partitions_def.get_partition_keys()[-2]
        run = job.execute_in_process(
            instance=watch.instance, partition_key=today, raise_on_error=False, tags={SCOPE: DUE}
        )
        return f"http://127.0.0.1:3000/runs/{run.run_id}"

    link = update()
    alerts = {alert.title.removeprefix("Failed: "): alert for alert in watch.tick()}
    assert alerts.keys() == {
        "marts/refunds",
        "marts/fees",
        "marts/totals",
        "raw/notes/sg",
        "rows of raw/notes/au",
    }
    assert listed() == {subject.removeprefix("rows of ") for subject in alerts}
    assert "10 of 30 rows are bad" in alerts["rows of raw/notes/au"].cause
    assert "the warehouse refused it (Conversion Error)" in alerts["marts/totals"].cause
    history = [
        str(entry) for run in watch.instance.get_runs() for entry in watch.instance.all_logs(run.run_id)
    ]
    assert not [text for text in [*history, *(alert.cause for alert in alerts.values())] if "SECRET" in text]
    [query] = re.findall(r"(?s)This query shows them:\n(.*)", alerts["marts/fees"].cause)
    assert [row[0] for row in sandbox.rows(query)] == [None]
    assert {alert.link for alert in alerts.values()} == {link}
    assert (
        "no_such_column" in alerts["marts/refunds"].cause and "team:finance" in alerts["marts/refunds"].facts
    )
    assert (
        "not_null_fees_fee" in alerts["marts/fees"].cause and "team:analytics" in alerts["marts/fees"].facts
    )

    end_run(watch, "update")
    assert watch.titles() == [], "a run that did not build them says nothing of them"

    (models / "refunds.sql").write_text("select * from {{ ref('nowhere') }}")
    (models / "fees.yml").unlink()
    assert watch.titles() == [], "while nothing parses, nothing has recovered"

    (models / "refunds.sql").write_text("select 1 as refund")
    (models / "totals.sql").unlink()
    sandbox.land("notes/au/a.jsonl", {"id": "mended"})
    link = update()
    recovered = {alert.title.removeprefix("Recovered: "): alert.link for alert in watch.tick()}
    assert recovered.keys() == {"rows of raw/notes/au", "marts/refunds", "marts/fees", "marts/totals"}
    assert recovered["rows of raw/notes/au"] == recovered["marts/refunds"] == link
    assert listed() == {"raw/notes/sg"}

    (models / "fees.sql").write_text(
        (fees := (models / "fees.sql").read_text()) + " from {{ ref('nowhere') }}"
    )
    link = update()
    assert [(alert.title, alert.link) for alert in watch.tick()] == [("Failed: marts/fees", link)]
    (models / "fees.sql").write_text(fees)
    assert watch.titles() == ["Recovered: marts/fees"], "a mistake that is undone needs no run"

    wanted = {
        "model": "stg_notes",
        "key": "id",
        "to": {"type": "files", "path": "out/notes"},
        "environment": "dev",
    }
    sandbox.configure(exports={"notes": wanted | {"key": "no_such_key"}})
    assert watch.titles() == [], "changes that wait to be sent are no incident"
    export()
    link = export()
    [alert] = watch.tick()
    assert alert.title == "Failed: exports/notes" and "no_such_key" in alert.cause and alert.link == link
    assert listed() == {"raw/notes/sg", "exports/notes"}
    sandbox.configure(exports={"notes": wanted})
    link = export()
    assert [(alert.title, alert.link) for alert in watch.tick()] == [("Recovered: exports/notes", link)]
    assert listed() == {"raw/notes/sg"}


def test_a_spent_budget_is_one_incident(watch, monkeypatch):
    for cause, titles in [("Spent.", ["Failed"]), ("Spent.", []), (None, ["Recovered"])]:
        monkeypatch.setattr("headrace.alerts.runs.spending_stop", lambda project, cause=cause: cause)
        assert watch.titles() == [f"{title}: automatic updates" for title in titles]
