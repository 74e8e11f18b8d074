from dataclasses import replace

import pytest
from dagster import Definitions, build_schedule_context, validate_run_config

from headrace.jobs import pipeline_definitions
from headrace.launcher.tags import paths_of
from headrace.schedules import build_schedules
from headrace.sensors import updating
from headrace_assets.models.graph import Graph
from headrace_resources.config.workers import WorkerSettings
from support.own_runs import own_run
from support.projects import view

FILE = "events/sg/2026-03-02/a.jsonl"


@pytest.fixture(autouse=True)
def no_models(monkeypatch):
    monkeypatch.setattr(updating, "last_good_graph", lambda dbt: Graph())


def definitions_of(project):
    pipeline = pipeline_definitions(project, Graph())
    return Definitions.merge(pipeline, Definitions(schedules=build_schedules(project, pipeline)))


def requests_of(schedule, definitions, instance):
    return schedule.evaluate_tick(
        build_schedule_context(instance, repository_def=definitions.get_repository_def())
    ).run_requests


def catch_up(project, instance):
    definitions = definitions_of(project)
    return requests_of(definitions.schedules[0], definitions, instance)


def test_each_schedule_runs_by_default_with_a_config_that_its_job_takes(sandbox, instance):
    sandbox.land(FILE, view("a", "10:00"))
    schedules = (definitions := definitions_of(sandbox.project)).schedules
    for schedule in schedules:
        [request] = requests_of(schedule, definitions, instance)
        assert validate_run_config(definitions.resolve_job_def(schedule.job_name), request.run_config)
    assert [(s.job_name, s.cron_schedule, s.default_status.name) for s in schedules] == [
        ("update", "0 * * * *", "RUNNING"),
        ("verify", "30 2 * * *", "RUNNING"),
        ("clean_up", "30 3 * * *", "RUNNING"),
    ]


def test_schedules_can_be_moved_and_turned_off(sandbox, instance):
    changes = {"catch_up": None, "clean_up": None, "verify": "0 5 * * 0", "verify_days": 9}
    sandbox.configure(schedules=changes | {"time_zone": "Asia/Seoul"})
    [verify] = definitions_of(sandbox.project).schedules
    assert (verify.cron_schedule, verify.execution_timezone) == ("0 5 * * 0", "Asia/Seoul")
    [request] = verify.evaluate_tick(build_schedule_context(instance)).run_requests
    assert request.run_config["ops"]["compare"]["config"] == {"sample_days": 9}


@pytest.mark.parametrize(("workers", "paths"), [(None, [FILE]), (WorkerSettings.model_construct(), [])])
def test_the_catch_up_reads_files_itself_only_without_workers(sandbox, instance, monkeypatch, workers, paths):
    sandbox.land(FILE, view("a", "10:00"))
    project = replace(sandbox.project, config=sandbox.project.config.model_copy(update={"workers": workers}))
    monkeypatch.setattr("headrace.schedules.CurrentProject.get", lambda self: project)
    [request] = catch_up(project, instance)
    assert paths_of(request) == paths


def test_the_catch_up_selects_what_is_due_and_else_starts_nothing(sandbox, instance):
    sandbox.load()
    assert catch_up(sandbox.project, instance) == []
    sandbox.land(FILE, view("a", "10:00"))
    [request] = catch_up(sandbox.project, instance)
    assert [key.to_user_string() for key in request.asset_selection] == ["lake/events", "raw/events/sg"]


def test_the_catch_up_does_not_pile_up_behind_an_update(sandbox, instance):
    instance.add_run(own_run("update"))
    assert catch_up(sandbox.project, instance) == []
