"""Brings the ledger in line with what is in landing."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from headrace_resources.digests import digest
from headrace_resources.intake.leases import failed
from headrace_resources.ledger import Job, Status
from headrace_resources.project import Project
from headrace_resources.routing import COMPLETE_MARKER, Route, is_ignored, is_marker, printable
from headrace_resources.stores import Entry

DELETED_UNREAD = "deleted from landing before it was read"


@dataclass
class Scan:
    queued: int = 0
    deleted: int = 0
    unmatched: list[str] = field(default_factory=list)


def requeued(job: Job) -> Job:
    """Also takes the lease from a worker that is busy with older content."""
    return replace(job, status=Status.IN_QUEUE, attempts=0, error=None, owner=None, queued_at=time.time())


def gone(job: Job) -> Job:
    job = replace(job, deleted=True, unloaded=True)
    # A worker that has the file already may finish; it settles the job itself if it has not.
    return failed(job, DELETED_UNREAD) if job.status is Status.IN_QUEUE else job


def reading_settings(project: Project, source: str) -> str:
    """Changes when reading the same file again could end differently."""
    return f"{project.config.parsing_digest(source)}:{digest(project.config.limits.model_dump())}"


class Scanner:
    def __init__(self, project: Project, settle_seconds: float = 0) -> None:
        """A listing passes over files that changed in the last `settle_seconds`."""
        self._project = project
        self._settle_seconds = settle_seconds
        self._settings = {name: reading_settings(project, name) for name in project.config.active_sources}

    def _seen(self, entry: Entry, route: Route, job: Job | None) -> Job | None:
        settings = self._settings[route.source]
        now = (route.source, route.country, route.day, entry.stamp, settings, False)
        if job and (job.source, job.country, job.day, job.stamp, job.settings, job.deleted) == now:
            return None
        job = job or Job(entry.path, route.source, route.country, route.day)
        return replace(
            requeued(job),
            source=route.source,
            country=route.country,
            day=route.day,
            size=entry.size,
            stamp=entry.stamp,
            settings=settings,
            deleted=False,
            # For a file retracted unread, only the stamp can tell that its content changed.
            retracted=job.retracted and (job.content_hash is not None or job.stamp == entry.stamp),
        )

    def _change(self, route: Route | None, entry: Entry | None, job: Job | None) -> Job | None:
        """What the ledger should hold for a path, or None if it does."""
        if entry is None:
            return gone(job) if job and not job.deleted else None
        if route:
            return self._seen(entry, route, job)
        # Left as it is, it would fail every run for a source that is no longer wanted.
        if job and (job.is_pending or job.is_failing):
            return replace(failed(job, "it no longer matches a source"), deleted=True)
        return None

    def observe(self, path: str) -> Job | None:
        """Records one path as it is now, whatever a notification claimed. Returns its job if that changed."""
        project, route = self._project, self._project.router.route(path)
        # The job is read first, so that whoever saw a newer file makes this write fail.
        while changed := self._change(route, job=project.ledger.get(path), entry=project.landing.stat(path)):
            if is_marker(path) and not changed.deleted:
                self._record_files_under(path.removesuffix(COMPLETE_MARKER))
            if stored := project.ledger.put_many([changed])[0]:
                return stored
        return None

    def _record_files_under(self, folder: str) -> None:
        """A snapshot must not look complete before all its files are known, so its marker comes last."""
        files = (entry for entry in self._project.landing.list(folder) if not is_marker(entry.path))
        jobs = self._project.ledger.between(folder, folder + chr(0x10FFFF))
        Scanner(self._project)._compare(files, (job for job in jobs if not is_marker(job.path)))

    def _compare(self, entries: Iterable[Entry], jobs: Iterable[Job]) -> Scan:
        scan, changes, doubtful = Scan(), [], []
        known = {job.path: job for job in jobs}
        for entry in entries:
            job = known.pop(entry.path, None)
            route = self._project.router.route(entry.path)
            if changed := self._change(route, entry, job):
                # Either way round, because a file server's clock can be ahead of ours.
                if abs(time.time() - entry.changed_at) < self._settle_seconds:
                    continue
                # A deletion may be newer than the listing.
                if is_marker(entry.path) or changed.deleted or (job and job.deleted):
                    doubtful.append(entry.path)
                else:
                    changes.append(changed)
            elif not (route or is_ignored(entry.path)):
                scan.unmatched.append(printable(entry.path))
        stored = self._project.ledger.put_many(changes)
        outrun = [change.path for change, job in zip(changes, stored, strict=True) if job is None]
        # Each of these may have landed after the listing passed its place.
        unlisted = [job.path for job in known.values() if not job.deleted]
        for job in filter(None, [*stored, *map(self.observe, outrun + unlisted + doubtful)]):
            scan.deleted += job.deleted
            scan.queued += not job.deleted
        return scan

    def reconcile(self, entries: Iterable[Entry], after: str = "", through: str | None = None) -> Scan:
        """`entries` is all of landing with `after < path <= through`."""
        jobs = self._project.ledger.between(printable(after), through and printable(through))
        return self._compare(entries, jobs)

    def scan(self) -> Scan:
        return self.reconcile(self._project.landing.list())
