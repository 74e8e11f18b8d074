"""Starts and stops a run's ECS task with dagster-aws. The run's tags say what kind of task it gets."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dagster import DagsterInstance, DagsterRun
from dagster_aws.ecs import EcsRunLauncher

from headrace.launcher import tags
from headrace.launcher.internals import LaunchRunContext
from headrace.launcher.placement import Placement
from headrace.launcher.tasks import says
from headrace_resources import aws
from headrace_resources.config.workers import WorkerSettings

WORKER_COMMAND = ["python", "-m", "headrace.launcher.worker"]
# EcsRunLauncher makes its clients from boto3's default session, which threads cannot share.
_DEFAULT_SESSION = threading.Lock()


class _RefusedError(Exception):
    """ECS did not start the task. The message is its reason."""


@contextmanager
def _as_refusal(what: str) -> Iterator[None]:
    try:
        with aws.explained(what):
            yield
    except Exception as error:  # dagster-aws raises a plain Exception for most refusals.
        raise _RefusedError(str(error)) from None


class _OneTryLauncher(EcsRunLauncher[DagsterInstance]):
    def _run_task(self, **request: Any) -> Any:
        """The stock launcher would ask again for the same task, where `start` asks for another kind."""
        with _as_refusal(f"the cluster {request['cluster']}"):
            return super()._run_task(**request)  # type: ignore[no-untyped-call]


def _launcher(instance: DagsterInstance, **settings: Any) -> _OneTryLauncher:
    with _DEFAULT_SESSION:
        # Secrets and the network come from the task definition and `workers`, not from the daemon's task.
        launcher = _OneTryLauncher(secrets_tag="", use_current_ecs_task_config=False, **settings)
    launcher.register_instance(instance)
    return launcher


def _worker_launcher(instance: DagsterInstance, settings: WorkerSettings) -> _OneTryLauncher:
    network = {
        "subnets": settings.subnets,
        "securityGroups": settings.security_groups,
        "assignPublicIp": "DISABLED",
    }
    with _as_refusal(f"the task definition {settings.task_definition}"):
        return _launcher(
            instance,
            task_definition=settings.task_definition,
            container_name=settings.container,
            run_task_kwargs={
                "cluster": settings.cluster,
                "networkConfiguration": {"awsvpcConfiguration": network},
            },
        )


def _worker_tags(run_id: str, worker: Placement, provider: str) -> dict[str, str]:
    request = {"capacityProviderStrategy": [{"capacityProvider": provider, "weight": 1}], "startedBy": run_id}
    return {
        **tags.UNSETTLED,
        tags.WORKER_OF: run_id,
        tags.TASK: "",  # A re-executed run comes with its parent's.
        tags.WAITING: "",
        tags.LAUNCHED_AT: f"{time.time():.0f}",
        tags.EARLIER_INTERRUPTIONS: str(worker.interruptions),
        tags.PROVIDER: provider,
        tags.IS_SPOT: str(worker.is_spot).lower(),
        tags.CPU_UNITS: str(worker.vcpus * 1024),
        tags.MEMORY_MIB: str(worker.memory_gib * 1024),
        # On EC2 the disk is the instance's.
        tags.DISK_GIB: str(worker.disk_gib) if provider.startswith("FARGATE") else "",
        tags.REQUEST: json.dumps(request),
        tags.CONTAINER: json.dumps({"command": [*WORKER_COMMAND, run_id]}),
    }


def start(instance: DagsterInstance, run: DagsterRun, settings: WorkerSettings, worker: Placement) -> None:
    """Starts the run's task. If ECS has no room, the run is tagged as waiting, and supervision asks again."""
    while True:
        provider = settings.capacity_provider if worker.is_spot else settings.on_demand_provider
        instance.add_run_tags(run.run_id, described := _worker_tags(run.run_id, worker, provider))
        context = LaunchRunContext(run.with_tags({**run.tags, **described}), workspace=None)
        try:
            _worker_launcher(instance, settings).launch_run(context)
            return
        except _RefusedError as refusal:
            reason = str(refusal)
        if worker.is_spot and says(reason, "no capacity"):
            worker = worker.on_demand()
        # A quota can be smaller than one large worker, which would then wait for ever.
        elif says(reason, "over quota") and worker.smaller:
            worker = worker.smaller
        else:
            break
    if not says(reason, "no capacity", "over quota", "busy"):
        instance.report_run_failed(run, f"ECS refused the task: {reason}")
        return
    if not tags.is_waiting(run):
        instance.report_engine_event(f"Waiting for room on {provider}: {reason}", run)
    instance.add_run_tags(run.run_id, {tags.WAITING: reason})


def cancel(instance: DagsterInstance, run: DagsterRun) -> bool:
    """Marks the run as cancelling and stops its task. False if it has no task that is still going."""
    return bool(_launcher(instance).terminate(run.run_id))
