"""Which file versions count: the ledger's good versions, less the withdrawn and the superseded."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from headrace_assets.lake.routing import Router, is_marker
from headrace_resources.config import Config
from headrace_resources.config.sources import Source
from headrace_resources.ledger import Job, Status, Version

ByPath = dict[str, Version | None]


@dataclass(frozen=True)
class Wanted:
    # The version that counts for each path, or None.
    versions: ByPath
    # Files whose bad rows are all that keeps a snapshot from deleting what it lacks.
    holding_back: set[str]
    # Files with rows that no source matches any more.
    unmatched: set[str]


def _is_delivered(folder: list[Job], source: Source, standing: ByPath) -> bool:
    """Whether a day's snapshot is complete. A missing or withdrawn file would read as deleted records."""
    versions = [standing[job.path] for job in folder if not is_marker(job.path)]
    marked = any(is_marker(job.path) and job.status is Status.SUCCESS and not job.retracted for job in folder)
    has_rows = any(any(version.rows.values()) for version in versions if version)
    return bool(versions) and all(versions) and (marked or (source.complete_when == "one_file" and has_rows))


def wanted_versions(jobs: Iterable[Job], config: Config) -> Wanted:
    """Works out which versions count. Give it all jobs of a snapshot source, or none of them."""
    router, sources, wanted = Router(config), config.active_sources, Wanted({}, set(), set())
    standing = wanted.versions
    folders: dict[tuple[str, str], dict[str, list[Job]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        standing[job.path] = None
        if not any(route.source == job.source for route in router.routes(job.path)):
            if job.good and not job.retracted and job.source in sources:
                wanted.unmatched.add(job.path)
            continue
        if not (job.retracted or (job.deleted and sources[job.source].on_delete == "retract")):
            standing[job.path] = job.good
        if sources[job.source].shape == "snapshots":
            folders[job.source, job.country][job.day].append(job)
    for (name, _), days in folders.items():
        is_superseded = False
        for day in sorted(days, reverse=True):
            if is_superseded:
                standing.update(dict.fromkeys(job.path for job in days[day]))
            elif _is_delivered(days[day], sources[name], standing):
                # A rejected row would read as a deleted record too.
                spoiled = [job.path for job in days[day] if job.good and any(job.good.rejected.values())]
                if day > min(days):
                    wanted.holding_back.update(spoiled)
                is_superseded = not spoiled
    return wanted
