"""Decides where a batch runs and on how large a worker."""

from dataclasses import dataclass, replace
from heapq import nlargest
from math import ceil

from headrace_assets.lake.ingest import files_at_once
from headrace_resources.config.workers import FARGATE_MEMORY, WorkerSettings
from headrace_resources.ledger import Job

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
    # The next size down that has the memory which the batch is known to need.
    smaller: "Placement | None"

    def on_demand(self) -> "Placement":
        return replace(self, is_spot=False, smaller=self.smaller and self.smaller.on_demand())


def _smallest_worker(vcpus: int, memory_gib: int) -> tuple[int, int]:
    """The first pair that Fargate offers with at least this much, or else its largest."""
    pairs = [(count, memory) for count, choices in FARGATE_MEMORY.items() for memory in choices]
    return next((pair for pair in pairs if pair[0] >= vcpus and pair[1] >= memory_gib), pairs[-1])


def place(settings: WorkerSettings, jobs: list[Job]) -> Placement | None:
    """The batch's worker, or None to run beside the daemon. The file with the worst history decides."""
    file_bytes = [job.size for job in jobs]
    outgrown = [job.outgrown_gib for job in jobs if job.outgrown_gib is not None]
    if sum(file_bytes) < settings.heavy_bytes and not outgrown:
        return None
    ladder = sorted(settings.sizes, key=lambda size: size.from_bytes)
    interruptions, worker = max((job.interruptions for job in jobs), default=0), None
    for size in [size for size in ladder if size.from_bytes <= sum(file_bytes)] or ladder[:1]:
        vcpus, memory_gib = _smallest_worker(size.vcpus, max(size.memory_gib, 2 * max(outgrown, default=0)))
        scratch_gib = ceil(_DISK_PER_BYTE * sum(nlargest(files_at_once(vcpus), file_bytes)) / 2**30)
        disk_gib = min(FREE_DISK_GIB + max(scratch_gib, 1), _MOST_DISK_GIB)  # ECS takes 21 to 200.
        is_spot = interruptions < settings.spot_interruptions
        worker = Placement(is_spot, vcpus, memory_gib, disk_gib, interruptions, smaller=worker)
    return worker
