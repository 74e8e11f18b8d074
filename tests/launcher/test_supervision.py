"""The decisions of supervision, on a real ledger and instance. tests/aws has the real workers."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from dagster import DagsterInstance, DagsterRunStatus

from headrace.launcher import supervision, tags
from headrace.launcher.costs import worker_costs
from headrace.launcher.history import setbacks
from headrace.launcher.supervision import supervise
from headrace.launcher.tasks import Task
from headrace_assets.lake import leases
from headrace_assets.lake.scanning import requeued
from headrace_resources.config.workers import Prices
from headrace_resources.ledger import Job, Status
from support.ecs_runs import add_run, report, reread

BEGAN = datetime(2026, 3, 2, tzinfo=UTC)
RECLAIMED = {"stopCode": "SpotInterruption"}
OUT_OF_MEMORY = {"containers": [{"exitCode": 137, "reason": "OutOfMemoryError: Container killed"}]}
CRASHED = {"containers": [{"exitCode": 139}]}


@pytest.fixture(scope="module")
def instance():
    with DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def world(sandbox, instance, monkeypatch):
    instance.wipe()
    return World(sandbox.project, instance, monkeypatch)


class World:
    """Two files: each run has `held` in hand and has not reached `waiting`."""

    def __init__(self, project, instance, monkeypatch):
        self.project, self.ledger, self.instance = project, project.ledger, instance
        self.tasks, self.ahead = {}, 0
        self.ledger.put_many(
            requeued(Job(path, "events", "sg", "2026-03-02")) for path in ("held", "waiting")
        )
        monkeypatch.setattr(supervision, "task_of", lambda run: self.tasks.get(run.run_id))
        monkeypatch.setattr(supervision, "time", SimpleNamespace(time=lambda: time.time() + self.ahead))

    def launch(self, *, started=True, spot=True):
        run = add_run(self.instance, ["held", "waiting"])
        worker = {tags.WORKER_OF: run.run_id, tags.TASK: "arn", tags.LAUNCHED_AT: str(time.time())}
        worker |= {tags.CPU_UNITS: "2048", tags.MEMORY_MIB: "8192", tags.DISK_GIB: "30"}
        worker |= {tags.PROVIDER: "FARGATE_SPOT" if spot else "FARGATE", tags.IS_SPOT: str(spot).lower()}
        self.instance.add_run_tags(run.run_id, worker)
        self.tasks[run.run_id] = Task({"lastStatus": "RUNNING"})
        if started:
            report(self.instance, run, "PIPELINE_START")
            self.lease = leases.claim(self.ledger, "held", leases.new_owner(run.run_id))
        return run

    def stop(self, run, how, seconds=1800):
        times = {"pullStartedAt": BEGAN, "stoppedAt": BEGAN + timedelta(seconds=seconds)}
        self.tasks[run.run_id] = Task({"lastStatus": "STOPPED"} | times | how)

    def lose(self, how, **launch):
        run = self.launch(**launch)
        self.stop(run, how)
        self.busy()
        return reread(self.instance, run)

    def busy(self):
        return [run.run_id for run in supervise(self.project, self.instance)]

    def statuses(self):
        return [job.status for job in self.ledger.between()]


@pytest.mark.parametrize(
    ("how", "started", "outcome"),
    [
        (RECLAIMED, True, "interrupted"),
        (RECLAIMED, False, "interrupted"),
        ({"stopCode": "TerminationNotice"}, True, "interrupted"),
        ({"stoppedReason": "Your Spot Task was interrupted."}, True, "interrupted"),
        ({"containers": [{"exitCode": 137}]}, True, "interrupted"),
        (OUT_OF_MEMORY, True, "out_of_memory"),
        ({"stoppedReason": "RESOURCE:MEMORY"}, False, "no_capacity"),
        ({"stoppedReason": "CannotPullContainerError"}, False, "failed"),
        ({"containers": [{"exitCode": 0}]}, True, "failed"),
    ],
)
def test_a_stopped_task_ends_its_run_and_no_file_is_blamed(world, how, started, outcome):
    world.ahead = 60
    run = world.lose(how, started=started)
    assert (run.status, run.tags[tags.OUTCOME]) == (DagsterRunStatus.FAILURE, outcome)
    assert [(job.status, job.attempts) for job in world.ledger.between()] == [(Status.IN_QUEUE, 0)] * 2


def test_a_run_keeps_its_files_until_its_task_has_stopped(world):
    run = world.launch()
    world.instance.report_run_failed(run)
    assert world.busy() == [run.run_id]
    assert world.ledger.get("held").status is Status.PROCESSING
    world.stop(run, RECLAIMED)
    assert world.busy() == []


def test_a_task_that_ecs_does_not_list_is_given_time_and_then_up(world):
    run = world.launch()
    del world.tasks[run.run_id]
    assert world.busy() == [run.run_id]
    world.ahead = 301
    assert world.busy() == []
    assert world.statuses() == [Status.IN_QUEUE] * 2


def test_a_worker_that_lost_its_lease_cannot_overwrite_a_newer_result(world):
    world.lose(RECLAIMED)
    newer = leases.claim(world.ledger, "held", leases.new_owner("next"))
    leases.as_holder(world.ledger, newer, lambda job: replace(job, status=Status.SUCCESS, owner=None))
    assert leases.as_holder(world.ledger, world.lease, lambda job: leases.failed(job, "stale")) is None
    assert world.ledger.get("held").status is Status.SUCCESS


def test_an_unexplained_failure_waits_twice_as_long_each_time(world):
    for wait in (10, 20):
        world.ahead = 0
        run = world.lose(CRASHED)
        assert world.busy() == [run.run_id]
        ended_at = world.instance.get_run_record_by_id(run.run_id).end_time
        world.ahead = ended_at + wait - 5 - time.time()
        assert world.busy() == [run.run_id]
        world.ahead += 5
        assert world.busy() == []


@pytest.mark.parametrize(
    ("how", "times", "words"),
    [(OUT_OF_MEMORY, 2, "out of memory twice"), (CRASHED, 3, "crashed three times")],
)
def test_a_file_that_kills_its_worker_fails_alone(world, how, times, words):
    world.ahead = 100
    for _ in range(times):
        assert world.statuses() == [Status.IN_QUEUE] * 2
        world.lose(how)
    assert world.statuses() == [Status.FAILURE, Status.IN_QUEUE]
    assert words in world.ledger.get("held").error


def test_retries_are_bounded_until_the_file_is_queued_again(world):
    for _ in range(supervision.MAX_SETBACKS):
        assert world.statuses() == [Status.IN_QUEUE] * 2
        world.lose(RECLAIMED)
    jobs = list(world.ledger.between())
    assert [(job.status, job.retryable, job.attempts) for job in jobs] == [(Status.FAILURE, True, 0)] * 2
    assert "SpotInterruption" in jobs[0].error
    assert setbacks(world.instance, map(requeued, jobs)) == {"held": [], "waiting": []}


def test_cancelling_stops_the_batch_but_not_content_that_came_later(world):
    run = world.launch()
    world.instance.report_run_canceled(run)
    world.ledger.update("waiting", requeued)
    world.stop(run, {"stopCode": "UserInitiated"})
    assert world.busy() == []
    assert world.statuses() == [Status.FAILURE, Status.IN_QUEUE]


def test_a_dead_local_run_frees_its_files(world):
    run = add_run(world.instance, ["held"])
    leases.claim(world.ledger, "held", leases.new_owner(run.run_id))
    assert world.busy() == [run.run_id]
    world.instance.report_run_failed(run)
    world.ahead = 10
    assert world.busy() == []
    assert world.statuses() == [Status.IN_QUEUE] * 2


def test_costs_come_from_size_seconds_and_prices(world):
    first = world.lose(RECLAIMED)
    second = world.launch(spot=False)
    report(world.instance, second, "PIPELINE_SUCCESS")
    world.stop(second, {}, seconds=5)
    world.busy()
    add_run(world.instance, [], first.tags, status=DagsterRunStatus.CANCELED)  # Re-executed, never launched.
    prices = Prices(
        vcpu_hour=6, memory_gib_hour=3, spot_vcpu_hour=2, spot_memory_gib_hour=1, disk_gib_hour=0.6
    )
    assert [
        (found.capacity_provider, found.seconds, found.interruptions, found.cost, found.on_demand_cost)
        for found in worker_costs(world.instance, prices)
    ] == [("FARGATE_SPOT", 1800, 1, 9, 21), ("FARGATE", 60, 0, 0.7, 0.7)]
