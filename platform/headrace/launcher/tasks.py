"""Starts a run's task on ECS, and reads what ECS says about it."""

import time
from dataclasses import dataclass
from functools import cache
from typing import Any

from dagster import DagsterInstance, DagsterRun

from headrace.launcher import tags
from headrace.launcher.placement import Placement
from headrace_resources.config.workers import WorkerSettings
from headrace_resources.errors import HeadraceError

WORKER_COMMAND = ["python", "-m", "headrace.launcher.worker"]
# ECS has no code for these, only words. Its apostrophes vary.
_WORDS = {
    "no capacity": ("Capacity is unavailable", "RESOURCE:"),
    "over quota": ("reached the limit on the number of", "is above your limit"),
    "busy": ("AGENT", "Throttling", "RequestLimitExceeded"),
    "reclaimed": ("Spot Task was interrupted", "Host EC2"),
    "out of memory": ("OutOfMemory",),
}


def says(reason: str, *meanings: str) -> bool:
    return any(words in reason for meaning in meanings for words in _WORDS[meaning])


@cache
def _ecs() -> Any:
    from headrace_resources import aws

    return aws.client("ecs")


@dataclass(frozen=True)
class Task:
    described: dict[str, Any]

    @property
    def is_stopped(self) -> bool:
        return self.described["lastStatus"] in ("STOPPED", "DELETED")

    @property
    def reason(self) -> str:
        parts = [self.described.get("stopCode"), self.described.get("stoppedReason")]
        parts += [container.get("reason") for container in self.described.get("containers", [])]
        return "; ".join(filter(None, parts))

    @property
    def was_reclaimed(self) -> bool:
        by_code = self.described.get("stopCode") in ("SpotInterruption", "TerminationNotice")
        return by_code or says(self.reason, "reclaimed")

    @property
    def was_killed(self) -> bool:
        """By SIGKILL or SIGTERM."""
        return any(found.get("exitCode") in (137, 143) for found in self.described.get("containers", []))

    @property
    def billed_seconds(self) -> float:
        """From the start of the image pull, and at least a minute."""
        began = self.described.get("pullStartedAt") or self.described.get("startedAt")
        return max((self.described["stoppedAt"] - began).total_seconds(), 60) if began else 0

    def stop(self, reason: str) -> None:
        if self.described["desiredStatus"] != "STOPPED":
            _ecs().stop_task(
                cluster=self.described["clusterArn"], task=self.described["taskArn"], reason=reason
            )


def task_of(run: DagsterRun) -> Task | None:
    """None if there is none, if ECS does not list it yet, or if it stopped over an hour ago."""
    if not tags.has_task(run):
        return None
    found = _ecs().describe_tasks(cluster=run.tags[tags.CLUSTER], tasks=[run.tags[tags.TASK]])["tasks"]
    return Task(found[0]) if found else None


def _run_task(settings: WorkerSettings, run_id: str, worker: Placement, provider: str) -> Task | str:
    """The task, or why ECS refuses it."""
    from headrace_resources import aws

    size = {"cpu": worker.vcpus * 1024, "memory": worker.memory_gib * 1024}
    overrides: dict[str, Any] = {name: str(value) for name, value in size.items()}
    container = {"name": settings.container, "command": [*WORKER_COMMAND, run_id], **size}
    if provider.startswith("FARGATE"):  # On EC2 the disk is the instance's.
        overrides["ephemeralStorage"] = {"sizeInGiB": worker.disk_gib}
    network = {"subnets": settings.subnets, "securityGroups": settings.security_groups}
    try:
        with aws.explained(f"the cluster {settings.cluster}"):
            answer = _ecs().run_task(
                cluster=settings.cluster,
                taskDefinition=settings.task_definition,
                capacityProviderStrategy=[{"capacityProvider": provider, "weight": 1}],
                networkConfiguration={"awsvpcConfiguration": network | {"assignPublicIp": "DISABLED"}},
                overrides=overrides | {"containerOverrides": [container]},
                startedBy=run_id,
                tags=[{"key": "dagster/run_id", "value": run_id}],
            )
    except HeadraceError as error:
        return str(error)
    reasons = (failure.get(part) for failure in answer.get("failures", []) for part in ("reason", "detail"))
    return Task(answer["tasks"][0]) if answer["tasks"] else "; ".join(filter(None, reasons))


def start(instance: DagsterInstance, run: DagsterRun, settings: WorkerSettings, worker: Placement) -> None:
    """A run that ECS has no room for is tagged as waiting, and supervision asks again."""
    while True:
        provider = settings.capacity_provider if worker.is_spot else settings.on_demand_provider
        recorded = {
            **tags.UNSETTLED,
            tags.WORKER_OF: run.run_id,
            tags.TASK: "",  # A re-executed run comes with its parent's.
            tags.WAITING: "",
            tags.LAUNCHED_AT: f"{time.time():.0f}",
            tags.EARLIER_INTERRUPTIONS: str(worker.interruptions),
            tags.CPU_UNITS: str(worker.vcpus * 1024),
            tags.MEMORY_MIB: str(worker.memory_gib * 1024),
            tags.DISK_GIB: str(worker.disk_gib),
            tags.PROVIDER: provider,
            tags.IS_SPOT: str(worker.is_spot).lower(),
        }
        instance.add_run_tags(run.run_id, recorded)
        answer = _run_task(settings, run.run_id, worker, provider)
        if isinstance(answer, Task):
            arn, cluster = answer.described["taskArn"], answer.described["clusterArn"]
            instance.add_run_tags(run.run_id, {tags.TASK: arn, tags.CLUSTER: cluster})
            instance.report_engine_event(f"Started the task {arn} on {provider}.", run)
            return
        if worker.is_spot and says(answer, "no capacity"):
            worker = worker.on_demand()
        # A quota can be smaller than one large worker, which would then wait for ever.
        elif says(answer, "over quota") and worker.smaller:
            worker = worker.smaller
        else:
            break
    if not says(answer, "no capacity", "over quota", "busy"):
        instance.report_run_failed(run, f"ECS refused the task: {answer}")
        return
    if not tags.is_waiting(run):
        instance.report_engine_event(f"Waiting for room on {provider}: {answer}", run)
    instance.add_run_tags(run.run_id, {tags.WAITING: answer})
