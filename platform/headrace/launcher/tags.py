"""What an `ingest` run records about its batch and its worker."""

from enum import StrEnum
from typing import Any

from dagster import DagsterRun

BYTES = "headrace/bytes"
OUTCOME = "headrace/outcome"
# The id of the run that the tags below describe, because a re-executed run inherits its parent's tags.
WORKER_OF = "headrace/worker_of"
LAUNCHED_AT = "headrace/launched_at"
PROVIDER = "headrace/capacity_provider"
IS_SPOT = "headrace/spot"
EARLIER_INTERRUPTIONS = "headrace/earlier_interruptions"
SECONDS = "headrace/seconds"
# Why ECS has no room for its task yet.
WAITING = "headrace/waiting"
# dagster-aws reads the next five when it starts a task, and then writes the last two.
CPU_UNITS = "ecs/cpu"
MEMORY_MIB = "ecs/memory"
DISK_GIB = "ecs/ephemeral_storage"
REQUEST = "ecs/run_task_kwargs"
CONTAINER = "ecs/container_overrides"
TASK = "ecs/task_arn"
CLUSTER = "ecs/cluster"

UNSETTLED = {OUTCOME: "pending"}


class Outcome(StrEnum):
    DONE = "done"
    INTERRUPTED = "interrupted"
    NO_CAPACITY = "no_capacity"
    OUT_OF_MEMORY = "out_of_memory"
    FAILED = "failed"
    CANCELLED = "cancelled"


def is_remote(run: DagsterRun) -> bool:
    return run.tags.get(WORKER_OF) == run.run_id


def has_task(run: DagsterRun) -> bool:
    return is_remote(run) and bool(run.tags.get(TASK))


def is_waiting(run: DagsterRun) -> bool:
    return is_remote(run) and bool(run.tags.get(WAITING))


def paths_of(run: DagsterRun) -> list[str]:
    ops: Any = run.run_config.get("ops", {})
    return [path for op in ops.values() for path in op.get("config", {}).get("paths") or []]
