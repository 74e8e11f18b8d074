"""Headrace in a team's Dagster instance: it tells its runs from theirs, and leaves theirs alone."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, SensorInstigatorData

from headrace.alerts.incidents import Incidents
from headrace.alerts.runs import watch_runs
from headrace.cleanup import clean_up, delete_old_runs
from headrace.ingest_job import resources
from headrace.jobs import pipeline_definitions
from headrace.launcher.supervision import supervise
from headrace.ownership import SENSORS_AND_SCHEDULES, is_own, own_steps
from headrace.redaction import redact_history
from headrace.runs import fail_dead_runs, last_updates, unfinished_updates
from headrace.schedules import build_schedules
from headrace.sensors import build_sensors
from headrace_assets.erasure.traces import Redactor
from headrace_assets.models.graph import Graph
from headrace_assets.steps import HeadraceResource
from support.own_runs import own_run

PERSON = "user-annabel"


@pytest.fixture
def instance(tmp_path):
    (tmp_path / "home").mkdir()
    with dg.DagsterInstance.local_temp(str(tmp_path / "home")) as instance:
        yield instance


def their_job(name, fails=False):
    """It has one of Headrace's job names, step names and tags, and a resource called `project`."""

    @dg.op(required_resource_keys={"project"})
    def load(context):
        context.log.warning(f"Billing '{PERSON}'")
        assert not fails

    @dg.job(name=name, resource_defs={"project": dg.ResourceDefinition.none_resource()})
    def job():
        load()

    return job


def test_every_job_sensor_and_schedule_of_headrace_is_known_as_its_own(sandbox, instance, monkeypatch):
    monkeypatch.setenv("MONGO_URI", "mongodb://127.0.0.1:9")
    sandbox.configure(
        sources={"users": {"mongodb": {"uri": "${MONGO_URI}", "database": "a_{country}", "collection": "b"}}},
        exports={"all": {"model": "people", "to": {"type": "files", "path": "out"}}},
    )
    project = sandbox.project
    pipeline = pipeline_definitions(project, Graph())
    jobs = dg.Definitions.merge(pipeline, dg.Definitions(jobs=[clean_up])).resolve_all_job_defs()
    assert {"extract", "export", "update"} <= {job.name for job in jobs}
    for job in jobs:
        snapshot = instance.run_storage.add_job_snapshot(job.get_job_snapshot())
        assert is_own(instance, dg.DagsterRun(job.name, job_snapshot_id=snapshot)), job.name
    triggers = [*build_sensors(project, pipeline, Graph()), *build_schedules(project, pipeline)]
    assert {trigger.name for trigger in triggers} <= SENSORS_AND_SCHEDULES


def test_their_runs_are_not_awaited_failed_settled_alerted_on_or_deleted(sandbox, instance):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        pass
    tags = {"headrace/scope": "due", "headrace/outcome": "pending"}
    theirs = []
    for name in ("update", "ingest"):
        job = their_job(name, fails=True)
        theirs.append(job.execute_in_process(instance=instance, raise_on_error=False, tags=tags).run_id)
        theirs.append(instance.create_run_for_job(job, tags=tags).run_id)
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", name, pid=gone.pid), theirs[-1])
    log = Path(instance.storage_directory(), theirs[0], "compute_logs", "kept.out")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()
    before = instance.get_runs()
    ours = instance.add_run(own_run("a_job_from_defs"))
    instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", ours.job_name, pid=gone.pid), ours.run_id)

    fail_dead_runs(instance)
    assert supervise(sandbox.project, instance) == []
    assert unfinished_updates(instance) == last_updates(instance, 1) == []
    with dg.build_sensor_context(instance) as context:
        watch_runs(sandbox.project, context, incidents := Incidents())
    assert [alert.subject for alert in incidents.unsent] == ["a_job_from_defs job"]
    assert delete_old_runs(instance, datetime.now(UTC) + timedelta(days=1)) == 1
    assert instance.get_runs() == before and log.exists()


def test_their_asset_is_theirs_in_a_location_that_has_the_component(sandbox, instance):
    @dg.asset
    def load(): ...

    theirs = dg.Definitions.merge(pipeline_definitions(sandbox.project, Graph()), dg.Definitions([load]))
    every_asset = theirs.resolve_implicit_global_asset_job_def()
    for key, is_ours in [(load.key, False), (dg.AssetKey(["lake", "events"]), True)]:
        run = instance.create_run_for_job(every_asset.get_subset(asset_selection={key}))
        assert is_own(instance, run) == bool(own_steps(instance, run)) == is_ours


def add_sensor(instance, location, name):
    origin = RemoteInstigatorOrigin(RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "r"), name)
    cursor = SensorInstigatorData(cursor=json.dumps({"cause": PERSON}))
    instance.add_instigator_state(
        InstigatorState(origin, InstigatorType.SENSOR, InstigatorStatus.RUNNING, cursor)
    )


def test_erasure_rewrites_only_what_headrace_wrote_even_within_one_run(sandbox, instance):
    @dg.asset(name="raw")
    def stands_for_raw(context, headrace: HeadraceResource):
        context.log.warning(f"Loading '{PERSON}'")

    @dg.asset(key=["exports", "invoices"], deps=["raw"])
    def invoices(context, headrace: HeadraceResource):
        context.log.warning(f"Billing '{PERSON}'")

    mixed = dg.materialize(
        [stands_for_raw, invoices], instance=instance, resources=resources(sandbox.project)
    )
    run = instance.get_run_by_id(mixed.run_id)
    assert (is_own(instance, run), own_steps(instance, run)) == (False, {"raw"})
    theirs = their_job("update").execute_in_process(instance=instance).run_id
    log = Path(instance.storage_directory(), theirs, "compute_logs", "step.out")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(PERSON)
    for key in (stands_for_raw.key, invoices.key):
        instance.report_runless_asset_event(dg.AssetObservation(key, description=f"Seen {PERSON}"))
    for location, name in [
        *(("shop", name) for name in ("dispatcher", "reload_definitions", "alerts", "billing")),
        ("finance", "alerts"),
    ]:
        add_sensor(instance, location, name)

    redact_history(instance, Redactor({PERSON}))

    entries = [entry for run_id in (mixed.run_id, theirs) for entry in instance.all_logs(run_id)]
    assert [entry.step_key for entry in entries if PERSON in str(entry)] == ["exports__invoices", "load"]
    assert log.read_text() == PERSON
    assert [
        PERSON in str(instance.fetch_observations(key, 1).records)
        for key in (stands_for_raw.key, invoices.key)
    ] == [False, True]
    states = instance.all_instigator_state()
    kept = {(state.origin.location_name, state.name) for state in states if PERSON in str(state)}
    assert kept == {("shop", "billing"), ("finance", "alerts")}
