"""Decides where a batch runs and on how large a worker."""

from dataclasses import dataclass
from heapq import nlargest
from math import ceil

from headrace.launcher.history import Setback
from headrace.launcher.tags import Outcome
from headrace_assets.lake.ingest import files_at_once
from headrace_resources.config.workers import FARGATE_MEMORY, WorkerSettings

FREE_DISK_GIB = 20
_MOST_DISK_GIB = 200
# A file in flight is on disk as downloaded, as unpacked and as Parquet.
_DISK_PER_BYTE = 15


@dataclass(frozen=True)
class Placement:
    is_spot: bool
    vcpus: int
    memory_gib: int
    disk_gib: int
    interruptions: int


def _smallest_worker(vcpus: int, memory_gib: int) -> tuple[int, int]:
    """The first pair that Fargate offers with at least this much, or else its largest."""
    pairs = [(count, memory) for count, choices in FARGATE_MEMORY.items() for memory in choices]
    return next((pair for pair in pairs if pair[0] >= vcpus and pair[1] >= memory_gib), pairs[-1])


def place(
    settings: WorkerSettings, batch_bytes: int, file_bytes: list[int], histories: list[list[Setback]]
) -> Placement | None:
    """None means beside the daemon. The file with the worst history decides for its batch."""
    killed_at = [
        kills[0].memory_gib
        for history in histories
        if (kills := [setback for setback in history if setback.outcome is Outcome.OUT_OF_MEMORY])
    ]
    if batch_bytes < settings.heavy_bytes and not killed_at:
        return None
    ladder = sorted(settings.sizes, key=lambda size: size.from_bytes)
    size = next((size for size in reversed(ladder) if size.from_bytes <= batch_bytes), ladder[0])
    vcpus, memory_gib = _smallest_worker(size.vcpus, max(size.memory_gib, 2 * max(killed_at, default=0)))
    outcomes = [[setback.outcome for setback in history] for history in histories]
    interruptions = max((history.count(Outcome.INTERRUPTED) for history in outcomes), default=0)
    no_capacity = any(Outcome.NO_CAPACITY in history for history in outcomes)
    scratch_gib = ceil(_DISK_PER_BYTE * sum(nlargest(files_at_once(vcpus), file_bytes)) / 2**30)
    return Placement(
        is_spot=interruptions < settings.spot_interruptions and not no_capacity,
        vcpus=vcpus,
        memory_gib=memory_gib,
        # ECS takes 21 to 200.
        disk_gib=min(FREE_DISK_GIB + max(scratch_gib, 1), _MOST_DISK_GIB),
        interruptions=interruptions,
    )
