"""Packs jobs into batches, fairly. Each source and country is a lane, and the lanes take turns."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from headrace_resources.ledger import Job


@dataclass(frozen=True)
class Size:
    bytes: int
    files: int

    @classmethod
    def of(cls, jobs: list[Job]) -> "Size":
        return cls(sum(job.size for job in jobs), len(jobs))

    def fits(self, limit: "Size") -> bool:
        return self.bytes <= limit.bytes and self.files <= limit.files


def lane(job: Job) -> str:
    return f"{job.source}/{job.country}"


def _lanes(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    lanes: dict[str, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: (job.queued_at, job.path)):
        lanes.setdefault(lane(job), []).append(job)
    return lanes


def quiet_jobs(jobs: Iterable[Job], limit: Size) -> list[Job]:
    """The whole backlog of as many lanes as fit in `limit`, smallest first."""
    chosen: list[Job] = []
    for backlog in sorted(_lanes(jobs).values(), key=lambda backlog: Size.of(backlog).bytes):
        if Size.of(chosen + backlog).fits(limit):
            chosen += backlog
    return chosen


def after_serving(served: list[str], batch: list[Job]) -> list[str]:
    """`served` lists lanes from the one served longest ago to the one served last."""
    latest = list(dict.fromkeys(lane(job) for job in reversed(batch)))
    return [name for name in served if name not in latest] + latest[::-1]


def batches(jobs: Iterable[Job], limit: Size, served: list[str]) -> Iterator[list[Job]]:
    """Each lane's oldest file in turn. A file that does not fit opens the next batch, alone if need be."""
    lanes = {name: deque(backlog) for name, backlog in _lanes(jobs).items()}
    while lanes:
        rank = {name: place for place, name in enumerate(served)}
        turns = deque(sorted(lanes, key=lambda name: rank.get(name, -1)))
        batch: list[Job] = []
        used = 0
        while turns:
            name = turns.popleft()
            job = lanes[name][0]
            if batch and not Size(used + job.size, len(batch) + 1).fits(limit):
                continue
            batch.append(lanes[name].popleft())
            used += job.size
            if lanes[name]:
                turns.append(name)
            else:
                del lanes[name]
        served = after_serving(served, batch)
        yield batch
