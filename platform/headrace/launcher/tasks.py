"""What ECS says about a run's task. dagster-aws's health check leaves out why a task stopped, and when."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from dagster import DagsterRun

from headrace.launcher import tags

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
        """Whether SIGKILL or SIGTERM ended a container."""
        return any(found.get("exitCode") in (137, 143) for found in self.described.get("containers", []))

    @property
    def billed_seconds(self) -> float:
        """Fargate bills from the start of the image pull, and for at least a minute."""
        began = self.described.get("pullStartedAt") or self.described.get("startedAt")
        return max((self.described["stoppedAt"] - began).total_seconds(), 60) if began else 0

    def stop(self, reason: str) -> None:
        """For a task that outlives its run. dagster-aws stops only the tasks of unfinished runs."""
        if self.described["desiredStatus"] != "STOPPED":
            _ecs().stop_task(
                cluster=self.described["clusterArn"], task=self.described["taskArn"], reason=reason
            )


def task_of(run: DagsterRun) -> Task | None:
    """None if the run has no task, if ECS does not list it yet, or if it stopped over an hour ago."""
    if not tags.has_task(run):
        return None
    found = _ecs().describe_tasks(cluster=run.tags[tags.CLUSTER], tasks=[run.tags[tags.TASK]])["tasks"]
    return Task(found[0]) if found else None
