"""Upload, SQS, Spot task, table: one daemon on Postgres, with real workers that are killed in every way.

The tests share the rig, and each checks the tables against an undisturbed run of everything landed so far.
"""

import os
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import boto3
import pytest
from dagster import DagsterEventType, DagsterInstance, DagsterRunStatus, RunsFilter
from werkzeug.wrappers import Response

from headrace.launcher import tags
from headrace.launcher.costs import worker_costs
from headrace.redaction import redact_history
from headrace_assets.erasure.traces import Redactor
from headrace_resources.ledger import Status
from support.aws import operation
from support.ecs import NO_CAPACITY, RECLAIMED
from support.ecs_calls import caller
from support.ecs_rig import running_rig
from support.ecs_stack import AWS_FOLDER
from support.projects import EVENTS_ONLY, Sandbox, jsonl, view

DAEMON = "daemon"
TABLES = ["marts.sessions", "marts.channel_daily", "raw.rejects"]


def batch(name, files):
    """Visits span files and each file has a bad row, so a lost or doubled file shows in every table."""
    return {
        f"events/sg/2026-03-02/{name}-{number:02}.jsonl": jsonl(
            *(view(f"{name}{visitor}", f"08:{number:02}") for visitor in range(10)), {"messageId": "no time"}
        )
        for number in range(files)
    }


class Gate:
    """Lets each worker download only so many files, so that a signal finds it in mid-batch."""

    def __init__(self, rig):
        self.rig, self.allowed, self.downloads, self.stuck = rig, {}, [], set()
        self.hides_ledger, self.operator_queries = False, 0
        self._guard = threading.Lock()

    def __call__(self, request):
        role, _, token = caller(request)
        if operation(request) == "Query":
            self.operator_queries += role == "operator"
            if role == "DaemonRole" and self.hides_ledger:
                return Response('{"__type": "ValidationException"}', 400)
        bucket, _, path = request.path[1:].partition("/")
        if request.method == "GET" and path and bucket == self.rig.stack.values["LandingBucket"]:
            self._download(int(token) if token else DAEMON, path)
        return None

    def _download(self, reader, path):
        with self._guard:
            self.downloads.append((reader, path))
            place = len(self.downloaded_by(reader))
        while place > self.allowed.get(reader, place):
            if reader != DAEMON and self.rig.fleet.tasks[reader].stopped_at:
                return
            self.stuck.add(reader)
            time.sleep(0.1)

    def downloaded_by(self, number):
        return [path for worker, path in self.downloads if worker == number]


@pytest.fixture(scope="module")
def shared_rig(cloud, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    config = {"workers": {"heavy_bytes": 1000}, "sensors": {"fold_seconds": 3600}}
    with running_rig(cloud, folder, **config, **EVENTS_ONLY) as rig:
        rig.gate, rig.undisturbed = Gate(rig), Sandbox(folder / "undisturbed", **EVENTS_ONLY)
        cloud.hooks.insert(0, rig.gate)
        yield rig
        rig.gate.allowed.clear()


@pytest.fixture
def rig(shared_rig):
    """Each test finds the rig as the first one does, but for what has landed."""
    yield (rig := shared_rig)
    rig.gate.allowed.clear()
    rig.gate.stuck.clear()
    rig.gate.hides_ledger = False
    rig.fleet.refusals.clear()
    rig.fleet.refused.clear()
    rig.fleet.on_launch = rig.start_worker


def land(rig, files, *, dispatch=True):
    """As one batch: the dispatcher's ticks fail until the queue has brought every file to the ledger."""
    rig.gate.hides_ledger = True
    rig.upload(files)
    rig.daemon.wait_for(lambda: files.keys() <= rig.jobs().keys(), "the notifications")
    rig.gate.hides_ledger = not dispatch
    for path, content in files.items():
        rig.undisturbed.land(path, content)


def stuck_worker(rig, number, files, done):
    rig.daemon.wait_for(
        lambda: number in rig.gate.stuck and len(rig.done(files)) >= done, f"worker {number} in mid-batch"
    )
    return rig.fleet.tasks[number]


def let_wind_down(rig, worker):
    rig.daemon.wait_for(
        lambda: any("termination signal" in event.message for event in rig.instance.all_logs(worker.run_id)),
        "the worker to notice SIGTERM",
    )
    time.sleep(2)  # For the step's process to hear of it; nothing shows when it has.
    del rig.gate.allowed[worker.number]


def assert_as_undisturbed(rig):
    rig.undisturbed.update()
    rig.daemon.wait_for(rig.is_idle, "the tables")
    for table in TABLES:
        columns = "path, line, reason, content" if table == "raw.rejects" else "*"
        sql = f"select {columns} from {table} order by all"
        assert rig.project.warehouse.query(sql).rows == rig.undisturbed.rows(sql) != []
    assert rig.fleet.running == []
    assert rig.calls.denied == set()


def history(rig, first):
    costs = worker_costs(rig.instance, rig.project.config.workers.prices)[first:]
    return [(cost.capacity_provider, cost.memory_gib, cost.outcome) for cost in costs]


def test_sigterm_then_sigkill_then_on_demand(rig):
    first, files = len(rig.fleet.tasks), batch("a", 30)
    rig.gate.allowed = {first: 2, first + 1: 2}
    land(rig, files)

    worker = stuck_worker(rig, first, files, done=2)
    worker.stop(signal.SIGTERM, **RECLAIMED)
    let_wind_down(rig, worker)
    rig.daemon.wait_for(lambda: worker.stopped_at, "the worker to exit by itself")
    finished_by_first = set(rig.gate.downloaded_by(first))
    assert len(finished_by_first) > 2, "it finishes the files in hand"
    assert finished_by_first <= rig.done(files)

    stuck_worker(rig, first + 1, files, done=len(finished_by_first) + 2).stop(signal.SIGKILL, **RECLAIMED)
    finished_before = rig.done(files)
    assert_as_undisturbed(rig)

    assert history(rig, first) == [
        ("FARGATE_SPOT", 8, "interrupted"),
        ("FARGATE_SPOT", 8, "interrupted"),
        ("FARGATE", 8, "done"),
    ]
    assert not finished_by_first & set(rig.gate.downloaded_by(first + 1))
    assert set(rig.gate.downloaded_by(first + 2)) == files.keys() - finished_before
    assert {rig.jobs()[path].attempts for path in files} == {1}
    last = rig.instance.get_run_by_id(rig.fleet.tasks[-1].run_id)
    assert last.tags[tags.EARLIER_INTERRUPTIONS] == "2"


def test_death_while_starting_no_capacity_out_of_memory_cancelling_and_a_bad_file(rig):
    first, files = len(rig.fleet.tasks), batch("b", 14)
    bad = "events/sg/2026-03-02/b-zz.jsonl.gz"

    def on_launch(task):
        if task.number == first:
            task.stop(**RECLAIMED)
            rig.fleet.refusals["FARGATE_SPOT"] = NO_CAPACITY
        else:
            rig.fleet.refusals.clear()
            rig.start_worker(task)

    rig.fleet.on_launch = on_launch
    rig.gate.allowed = {first + 1: 1, first + 2: 1}
    land(rig, files, dispatch=False)
    # Notifications come in any order. Queued last, the bad file is beyond the reach of both workers.
    land(rig, {bad: b"\x1f\x8b\x08 cut short"})

    stuck_worker(rig, first + 1, files, done=1).run_out_of_memory()

    worker = stuck_worker(rig, first + 2, files, done=2)
    with rig.as_operator():
        assert rig.instance.run_launcher.terminate(worker.run_id)
    let_wind_down(rig, worker)
    rig.daemon.wait_for(lambda: not any(job.is_pending for job in rig.jobs().values()), "the cancellation")
    assert rig.instance.get_run_by_id(worker.run_id).status is DagsterRunStatus.CANCELED
    assert "cancelled" in rig.jobs()[bad].error

    rig.gate.hides_ledger = True
    with rig.as_operator():
        rig.sandbox.cli("retry")
    rig.gate.hides_ledger = False
    assert_as_undisturbed(rig)

    assert history(rig, first)[:3] == [
        ("FARGATE_SPOT", 8, "interrupted"),
        ("FARGATE", 8, "out_of_memory"),
        ("FARGATE_SPOT", 16, "cancelled"),
    ]
    assert len(rig.fleet.tasks) == first + 4
    assert [task.provider for task in rig.fleet.refused] == ["FARGATE_SPOT"]
    assert (rig.jobs()[bad].status, rig.jobs()[bad].attempts) == (Status.FAILURE, 1)
    assert Counter(path for _, path in rig.gate.downloads)[bad] == 1


def test_a_backfill_leaves_heavy_files_to_a_worker(rig):
    first, files = len(rig.fleet.tasks), batch("c", 4)
    land(rig, files, dispatch=False)
    rig.gate.operator_queries = 0
    with rig.as_operator(), ThreadPoolExecutor() as pool:
        status = int(any(job.is_failing for job in rig.jobs().values()))  # Another test's bad file.
        days = ["--from", "2026-03-02", "--to", "2026-03-02"]
        backfill = pool.submit(rig.sandbox.cli, "backfill", *days, status=status)
        # Far more than it asks before it starts to wait.
        rig.daemon.wait_for(lambda: rig.gate.operator_queries > 50 or backfill.done(), "the backfill to wait")
        assert rig.done(files) == set()
        rig.gate.hides_ledger = False
        backfill.result()
    assert set(rig.gate.downloaded_by(first)) == files.keys()
    assert_as_undisturbed(rig)


def test_a_light_file_stays_local_and_its_run_can_be_cancelled_from_another_container(rig):
    started, path = len(rig.fleet.tasks), "events/au/2026-03-02/light.jsonl"
    rig.gate.allowed = {DAEMON: 0}
    land(rig, {path: jsonl(view("d", "09:00"), view("d", "09:01"), "[]")})
    rig.daemon.wait_for(lambda: DAEMON in rig.gate.stuck, "the daemon to read the file")
    (run,) = rig.instance.get_runs(RunsFilter(statuses=[DagsterRunStatus.STARTED]))
    rig.instance.report_run_canceling(run)  # All that the web server can do.

    def ticks():
        return rig.daemon.log.read_text().count("Sensor dispatcher skipped")

    before = ticks()
    rig.daemon.wait_for(lambda: ticks() >= before + 3, "the dispatcher to pass it on")
    rig.gate.allowed.clear()
    assert_as_undisturbed(rig)
    assert rig.instance.get_run_by_id(run.run_id).status is DagsterRunStatus.CANCELED
    assert len(rig.fleet.tasks) == started
    assert ("DaemonRole", "sqs:DeleteMessage") in rig.calls.seen


def test_run_logs_are_in_s3_where_the_web_server_reads_them_and_erasure_and_clean_up_reach_them(rig):
    if not rig.fleet.tasks:
        land(rig, batch("f", 2))
        assert_as_undisturbed(rig)
    update = next(run for run in rig.instance.get_runs(RunsFilter(job_name="update")) if run.is_success)

    def stdout(instance, run_id):
        captures = instance.all_logs(run_id, DagsterEventType.LOGS_CAPTURED)
        keys = [
            [run_id, "compute_logs", found.dagster_event.logs_captured_data.file_key] for found in captures
        ]
        return b"".join(instance.compute_log_manager.get_log_data(key).stdout or b"" for key in keys).decode()

    def as_task(task):
        boto3.DEFAULT_SESSION = None  # It remembers the last role's key.
        return patch.dict(os.environ, rig.variables(task))

    bucket, s3 = rig.stack.values["RunLogBucket"], rig.cloud.client("s3")
    keys = [found["Key"] for found in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    assert any(rig.fleet.tasks[-1].run_id in key for key in keys)
    with as_task("WebTask"), DagsterInstance.get() as web:
        log = stdout(web, update.run_id)
        assert "sessions" in log
        (key,) = [key for key in keys if update.run_id in key and key.endswith(".out")]
        s3.put_object(Bucket=bucket, Key=key, Body=f"{log}Could not read 'user-annabel'\n".encode())
        with as_task("DaemonTask"), DagsterInstance.get() as daemon:
            assert "user-annabel" in stdout(web, update.run_id)
            redact_history(daemon, Redactor({"user-annabel"}))
            redacted = stdout(web, update.run_id)
            assert "user-annabel" not in redacted and "sessions" in redacted
            daemon.compute_log_manager.delete_logs(prefix=[update.run_id])
        assert stdout(web, update.run_id) == ""
    boto3.DEFAULT_SESSION = None
    assert rig.calls.denied == set()


def test_the_published_report_has_the_workers_cost(rig):
    if not rig.fleet.tasks:
        land(rig, batch("e", 2))
        assert_as_undisturbed(rig)
    bucket, variables = rig.stack.values["ReportBucket"], os.environ | rig.variables("DaemonTask")
    subprocess.run([AWS_FOLDER / "publish-report", bucket], cwd=rig.folder, env=variables, check=True)
    page = rig.cloud.client("s3").get_object(Bucket=bucket, Key="report.html")["Body"].read().decode()
    on_spot = sum(task.provider == "FARGATE_SPOT" for task in rig.fleet.tasks)
    assert f"Tasks: {len(rig.fleet.tasks)}; on Spot: {on_spot};" in page
    assert rig.calls.denied == set()
