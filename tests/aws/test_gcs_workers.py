"""Workers that read landing on S3 and write the lake on GCS, as a federated identity that cannot delete."""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from dataclasses import replace

import pytest

from headrace.doctor import workers
from headrace_assets import stages
from headrace_resources.ledger import Status
from headrace_resources.project import WORKER_VARIABLE
from headrace_resources.stores.gcs import TICKETS
from support.ecs_rig import running_rig
from support.ecs_stack import AWS_FOLDER, Stack
from support.gcs import gcs as gcs
from support.gcs import is_beginning, is_sending
from support.gcs_identities import federated
from support.projects import EVENTS_ONLY, jsonl, view
from support.stores import lake_rows

PATH = "events/sg/2026-03-02/a.jsonl"
ROWS = jsonl(view("ann-phone", "10:00", userId="user-ann"), view("bob-phone", "10:00"))
WORKER = f"""
from headrace_assets import stages
from headrace_resources.project import Project
stages.ingester(Project.find()).ingest([{PATH!r}])
"""


@pytest.fixture
def identities(gcs, tmp_path):
    with federated(gcs, tmp_path) as identities:
        yield identities


@pytest.fixture
def project(cloud, gcs, identities, sandbox):
    cloud.upload(landing := cloud.bucket(), PATH, ROWS)
    sandbox.configure(landing=f"s3://{landing}", lake=f"gs://{gcs.bucket()}/lake", ledger=cloud.ledger())
    project = sandbox.project
    assert project.lake
    stages.scanner(project).scan()
    return project


def start_worker(project):
    variables = os.environ | {"AWS_ACCESS_KEY_ID": "WorkerRole", WORKER_VARIABLE: "1"}
    return subprocess.Popen([sys.executable, "-c", WORKER], cwd=project.root, env=variables)


MOMENTS = {
    "its upload begins": is_beginning,
    "it leaves its ticket": lambda request: request.args.get("uploadType") == "multipart",
    "it sends the rows": is_sending,
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_worker_that_stalls_over_an_erasure_and_then_dies_leaves_nothing(
    cloud, gcs, project, sandbox, moment
):
    """It is killed at its first call to the ledger after it sent rows, so it can check and undo nothing."""
    started, stalled, sent = Future(), threading.Event(), threading.Event()

    def overtake(request):
        if not stalled.is_set() and MOMENTS[moment](request):
            stalled.set()
            sandbox.erase("user-ann")
            if is_sending(request):
                sent.set()

    with gcs.hooked(overtake), cloud.hooked(lambda _: sent.is_set() and started.result().kill()):
        started.set_result(start_worker(project))
        started.result().wait(120)

    assert stalled.is_set() and "ann-phone" not in lake_rows(project)
    sandbox.ingest()
    assert lake_rows(project) == ["bob-phone"]


def test_a_worker_repeats_a_file_that_was_stored_and_never_recorded(gcs, project, sandbox):
    queued = project.ledger.get(PATH)
    sandbox.ingest()
    stored = list(project.lake.list("events/"))
    project.ledger.update(PATH, lambda job: replace(queued, revision=job.revision))

    assert start_worker(project).wait(120) == 0

    job = project.ledger.get(PATH)
    assert (job.status, job.good.key, job.good.rows) == (Status.SUCCESS, stored[0].path, {"sg": 2})
    assert list(project.lake.list("events/")) == stored
    sandbox.erase("user-ann")
    assert lake_rows(project) == ["bob-phone"]
    assert not [name for name in gcs.names(project.lake.bucket.name) if TICKETS in name]


def test_the_stack_gives_workers_a_google_identity_of_their_own():
    stack = Stack({"HasGcsLake": True, "HasWorkerGoogle": True})
    for task, secret in {"WorkerTask": "WorkerGoogleSecret", "DaemonTask": "GoogleCredentialsSecret"}.items():
        assert {"Name": "GOOGLE_CREDENTIALS_JSON", "ValueFrom": secret} in stack.container(task)["Secrets"]
        assert stack.allows("ExecutionRole", "secretsmanager:GetSecretValue", secret)
    tasks = ["WorkerTask", "DaemonTask", "WebTask"]
    assert {stack.variables(task)["HEADRACE_LAKE"] for task in tasks} == {"GcsLake"}


@pytest.mark.long
def test_from_an_upload_to_s3_through_a_spot_task_to_the_tables(cloud, gcs, identities, tmp_path):
    bucket = gcs.bucket()
    parameters = {"HasGcsLake": True, "HasWorkerGoogle": True, "GcsLake": f"gs://{bucket}/lake"}
    config = {"workers": {"heavy_bytes": 1}, **EVENTS_ONLY}
    with running_rig(cloud, tmp_path, parameters, **config) as rig:
        rig.upload({PATH: ROWS})
        rig.daemon.wait_for(lambda: rig.done([PATH]) and rig.is_idle(), "the tables")
        assert rig.project.warehouse.query("select count(*) from marts.sessions").rows == [(2,)]
        assert len(rig.fleet.tasks) == 1 and rig.calls.denied == set()
        assert f"lake/{rig.jobs()[PATH].good.key}" in gcs.names(bucket)
        assert identities.audiences["WorkerRole"] == "//test/workers" != identities.audiences["DaemonRole"]

        with rig.as_operator():
            assert list(workers.task_definition(rig.project)) == []
        command = [AWS_FOLDER / "publish-report", f"gs://{bucket}/pages"]
        subprocess.run(command, cwd=tmp_path, env=os.environ | rig.variables("DaemonTask"), check=True)
        assert "pages/report.html" in gcs.names(bucket)
