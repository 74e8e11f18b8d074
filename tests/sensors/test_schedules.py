from dataclasses import replace

import pytest
from dagster import DagsterRun, Definitions, build_schedule_context, validate_run_config

from headrace.jobs import build_jobs
from headrace.schedules import build_schedules
from headrace_resources.config.workers import WorkerSettings


def catch_up(project, instance):
    return build_schedules(project)[0].evaluate_tick(build_schedule_context(instance)).run_requests


def test_each_schedule_runs_by_default_with_a_config_that_its_job_takes(sandbox, instance):
    schedules = build_schedules(sandbox.project)
    definitions = Definitions(jobs=build_jobs(sandbox.project), schedules=schedules)
    for schedule in schedules:
        [request] = schedule.evaluate_tick(build_schedule_context(instance)).run_requests
        assert validate_run_config(definitions.resolve_job_def(schedule.job_name), request.run_config)
    assert [(s.job_name, s.cron_schedule, s.default_status.name) for s in schedules] == [
        ("update", "0 * * * *", "RUNNING"),
        ("verify", "30 2 * * *", "RUNNING"),
        ("clean_up", "30 3 * * *", "RUNNING"),
    ]


def test_schedules_can_be_moved_and_turned_off(sandbox, instance):
    changes = {"catch_up": None, "clean_up": None, "verify": "0 5 * * 0", "verify_days": 9}
    sandbox.configure(schedules=changes | {"time_zone": "Asia/Seoul"})
    [verify] = build_schedules(sandbox.project)
    assert (verify.cron_schedule, verify.execution_timezone) == ("0 5 * * 0", "Asia/Seoul")
    [request] = verify.evaluate_tick(build_schedule_context(instance)).run_requests
    assert request.run_config["ops"]["compare"]["config"] == {"sample_days": 9}


@pytest.mark.parametrize(
    ("workers", "config"), [(None, {"scan": True}), (WorkerSettings.model_construct(), {"paths": []})]
)
def test_the_catch_up_reads_files_itself_only_without_workers(sandbox, instance, workers, config):
    project = sandbox.project
    project = replace(project, config=project.config.model_copy(update={"workers": workers}))
    [request] = catch_up(project, instance)
    assert request.run_config["ops"]["ingest_files"]["config"] == config


def test_the_catch_up_does_not_pile_up_behind_an_update(sandbox, instance):
    instance.add_run(DagsterRun("update"))
    assert catch_up(sandbox.project, instance) == []
