"""What the launcher asks of ECS. No worker starts here; test_spot_workers.py has those."""

import json
import os
import re
import time
from dataclasses import replace
from unittest.mock import patch

import pytest
from dagster import DagsterEvent, DagsterInstance, DagsterRunStatus

from headrace.launcher import supervision, tags
from headrace.launcher.internals import LaunchRunContext, WorkerStatus
from headrace.launcher.spot import SpotRunLauncher
from headrace.runs import fail_dead_runs, heartbeat
from headrace_assets.lake.scanning import requeued
from headrace_resources.errors import UsageError
from headrace_resources.ledger import Job
from support.ecs import NO_CAPACITY, Fleet
from support.ecs_rig import container_variables, deploy
from support.ecs_runs import add_run, reread
from support.postgres import postgres
from support.projects import Sandbox

PATH = "events/sg/2026-03-02/ünï code*.jsonl"


@pytest.fixture(scope="module")
def deployed(cloud, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launcher")
    sandbox = Sandbox(folder / "project")
    with postgres() as port:
        variables = container_variables(deploy(cloud, port), "DaemonTask", folder)
        with patch.dict(os.environ, variables | {"HEADRACE_PROJECT": str(sandbox.root)}):
            yield sandbox


@pytest.fixture
def fleet(cloud, monkeypatch):
    monkeypatch.setattr(cloud, "hooks", [Fleet()])
    return cloud.hooks[0]


@pytest.fixture
def instance(deployed):
    deployed.configure(workers={})
    ledger = deployed.project.ledger
    job = ledger.get(PATH) or Job(PATH, "events", "sg", "2026-03-02", size=2**30)
    ledger.put_many([replace(requeued(job), interruptions=0)])
    with DagsterInstance.get() as instance:
        yield instance
        for run in instance.get_runs():
            instance.delete_run(run.run_id)


def launch(instance, paths=(PATH,), run_tags=()):
    run = add_run(instance, paths, run_tags)
    instance.run_launcher.launch_run(LaunchRunContext(run, None))
    return reread(instance, run)


def test_a_request_keeps_to_the_limits_of_ecs_whatever_the_batch(instance, fleet):
    run = launch(instance, [PATH, *(f"{'long' * 200}/{number}" for number in range(20))])
    (task,), subnets = fleet.tasks, os.environ["HEADRACE_SUBNETS"].split(",")
    overrides = task.request["overrides"]
    assert (task.provider, overrides["cpu"], overrides["memory"]) == ("FARGATE_SPOT", "4096", "16384")
    assert overrides["ephemeralStorage"] == {"sizeInGiB": 35}
    assert len(json.dumps(overrides)) < 8192
    assert os.environ["DAGSTER_PG_PASSWORD"] not in json.dumps(task.request)
    assert "launchType" not in task.request
    assert task.request["networkConfiguration"]["awsvpcConfiguration"]["subnets"] == subnets
    assert {tag["key"]: tag["value"] for tag in task.request["tags"]}["dagster/run_id"] == run.run_id
    for tag in task.request["tags"]:
        assert re.fullmatch(r"[\w +\-=.:/@]{1,128}", tag["key"])
        assert re.fullmatch(r"[\w +\-=.:/@]{0,256}", tag["value"])
    assert run.tags[tags.TASK] == task.arn
    assert overrides["containerOverrides"][0]["command"][-2:] == ["headrace.launcher.worker", run.run_id]
    assert instance.run_launcher.terminate(run.run_id)
    assert (reread(instance, run).status, fleet.running) == (DagsterRunStatus.CANCELING, [])


@pytest.mark.parametrize(
    ("provider", "refusal"), [("FARGATE_SPOT", NO_CAPACITY), ("own-spot", "RESOURCE:CPU")]
)
def test_no_spot_capacity_means_on_demand(deployed, instance, fleet, provider, refusal):
    deployed.configure(workers={"capacity_provider": provider})
    fleet.refusals[provider] = refusal
    run = launch(instance)
    assert [task.provider for task in fleet.refused + fleet.tasks] == [provider, "FARGATE"]
    assert (run.tags[tags.PROVIDER], run.tags[tags.IS_SPOT]) == ("FARGATE", "false")
    assert ("ephemeralStorage" in fleet.refused[0].request["overrides"]) == (provider == "FARGATE_SPOT")


def test_another_refusal_does_not_cost_on_demand_prices(instance, fleet):
    fleet.refusals["FARGATE_SPOT"] = "ATTRIBUTE"
    run = launch(instance)
    assert (run.status, fleet.tasks) == (DagsterRunStatus.FAILURE, [])
    assert "ATTRIBUTE" in instance.all_logs(run.run_id)[-1].message


def test_a_quota_gives_a_smaller_worker_or_a_wait_and_never_costs_an_attempt(deployed, instance, fleet):
    fleet.vcpu_quota, project = 3, deployed.project
    launch(instance)
    assert [(task.provider, task.memory_gib) for task in fleet.tasks] == [("FARGATE_SPOT", 8)]
    for _ in range(6):  # Each waits until Dagster gives up on it.
        run = launch(instance)
        assert run.run_id in [going.run_id for going in supervision.supervise(project, instance)]
        assert "limit on the number of vCPUs" in reread(instance, run).tags[tags.WAITING]
        instance.report_run_failed(run)
        instance.add_run_tags(run.run_id, {"dagster/failure_reason": "START_TIMEOUT"})
    run, cancelled = launch(instance), launch(instance, [PATH, "other"])
    supervision.supervise(project, instance)
    assert (project.ledger.get(PATH).status, project.ledger.get(PATH).attempts) == ("IN_QUEUE", 0)
    fleet.vcpu_quota = 6
    supervision.supervise(project, instance)
    assert [(task.provider, task.memory_gib) for task in fleet.tasks[1:]] == [("FARGATE_SPOT", 16)]
    (waiting,) = {run.run_id, cancelled.run_id} - {fleet.tasks[1].run_id}
    assert instance.run_launcher.terminate(waiting)
    assert instance.get_run_by_id(waiting).status is DagsterRunStatus.CANCELED


@pytest.mark.parametrize(
    "is_worker", [False, True], ids=["a command", "a worker whose task was not recorded"]
)
def test_a_run_on_another_machine_is_dead_once_it_falls_silent(instance, monkeypatch, is_worker):
    run, health = add_run(instance, [], status=DagsterRunStatus.STARTED), instance.run_launcher
    instance.add_run_tags(run.run_id, {tags.WORKER_OF: run.run_id if is_worker else "", tags.TASK: ""})
    with monkeypatch.context() as patched:
        patched.setattr("headrace.runs._SILENT_SECONDS", 0.2)
        with heartbeat(instance, run.run_id) as first:
            while not first.keys() <= reread(instance, run).tags.keys():
                time.sleep(0.05)
    run = reread(instance, run)
    assert health.check_run_worker_health(run).status is WorkerStatus.RUNNING
    with patch("headrace.runs.time", wraps=time) as clock:
        clock.time.return_value = time.time() + 125
        assert health.check_run_worker_health(run).status is WorkerStatus.NOT_FOUND


def test_a_task_that_never_gets_an_instance_is_stopped_and_the_next_is_on_demand(deployed, instance, fleet):
    run = launch(instance)
    instance.report_run_failed(run)
    instance.add_run_tags(run.run_id, {"dagster/failure_reason": "START_TIMEOUT"})
    with patch.object(supervision, "time", wraps=time) as clock:
        clock.time.return_value = time.time() + 61
        assert supervision.supervise(deployed.project, instance)
    assert fleet.running == []
    assert supervision.supervise(deployed.project, instance) == []
    assert launch(instance).tags[tags.PROVIDER] == "FARGATE"


def test_a_re_executed_run_does_not_answer_for_its_parents_task(deployed, instance, fleet):
    parent = launch(instance)
    fleet.tasks[0].stop(stopCode="SpotInterruption")
    child = add_run(instance, [PATH], parent.tags)
    assert [run.run_id for run in supervision.supervise(deployed.project, instance)] == [child.run_id]
    assert reread(instance, child).status is DagsterRunStatus.STARTING


def test_a_local_run_whose_server_is_gone_is_dead_and_can_still_be_cancelled(instance, tmp_path):
    server = json.dumps({"host": "localhost", "socket": str(tmp_path / "gone")})
    run = add_run(instance, [], {".dagster/grpc_info": server}, status=DagsterRunStatus.STARTED)
    from_command_line = add_run(instance, [], status=DagsterRunStatus.STARTED)
    launcher = instance.run_launcher
    assert launcher.check_run_worker_health(run).status is WorkerStatus.NOT_FOUND
    assert launcher.check_run_worker_health(from_command_line).status is WorkerStatus.RUNNING
    assert launcher.terminate(run.run_id)
    assert reread(instance, run).status is DagsterRunStatus.CANCELING


def test_a_workers_process_is_not_looked_for_on_the_daemons_machine(instance, fleet):
    run = launch(instance)
    start = DagsterEvent("PIPELINE_START", run.job_name, pid=2**22 + 1)  # Above any that Linux gives out.
    instance.report_dagster_event(start, run.run_id)
    fail_dead_runs(instance)
    assert reread(instance, run).status is DagsterRunStatus.STARTED


def test_local_run_storage_is_refused(instance, fleet):
    with DagsterInstance.ephemeral() as local:
        launcher = SpotRunLauncher()
        launcher.register_instance(local)
        with pytest.raises(UsageError, match="cannot reach Dagster's local run storage"):
            launcher.launch_run(LaunchRunContext(add_run(local, [PATH]), None))
    assert fleet.tasks == []
