"""Works through jobs: landing file in, lake file out. It never opens the warehouse."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace

from headrace_resources.digests import file_digest
from headrace_resources.erasure_list import erased_count, erased_hashes
from headrace_resources.errors import BadFileError
from headrace_resources.intake import leases
from headrace_resources.intake.scanning import DELETED_UNREAD, Scanner, reading_settings, requeued
from headrace_resources.lake import version_key
from headrace_resources.ledger import Job, Status, Version
from headrace_resources.project import Project
from headrace_resources.reading import MOST_READERS, Delivery
from headrace_resources.routing import Route, is_marker

Outcome = Callable[[Job], Job]


def delivery_of(project: Project, job: Job) -> Delivery:
    route = Route(job.source, job.country, job.day)
    return Delivery(job.path, route, project.config, erased_hashes(project.ledger))


def _succeeded(content_hash: str | None, version: Version | None) -> Outcome:
    return lambda job: replace(
        job,
        status=Status.SUCCESS,
        error=None,
        owner=None,
        content_hash=content_hash,
        good=version,
        retracted=job.retracted and job.content_hash in (None, content_hash),
        unloaded=True,
    )


def _refused(content_hash: str, cause: str) -> Outcome:
    def record(job: Job) -> Job:
        if job.retracted and job.content_hash not in (None, content_hash):
            # New content ends a retraction, but must not bring the withdrawn rows back.
            job = replace(job, retracted=False, good=None)
        return replace(leases.failed(job, cause), content_hash=content_hash)

    return record


def _read(project: Project, job: Job) -> Outcome:
    if is_marker(job.path):
        return _succeeded(None, None)
    delivery = delivery_of(project, job)
    with project.landing.local_copy(job.path) as file:
        content_hash = file_digest(file)
        key = version_key(delivery, content_hash)
        if job.good and job.good.key == key and project.lake.store.stat(key):
            return _succeeded(content_hash, job.good)
        try:
            if file.stat().st_size == 0 and job.good and any(job.good.rows.values()):
                raise BadFileError("truncated: zero bytes where there were rows")
            version = project.lake.add(file, delivery, content_hash)
        except BadFileError as error:
            return _refused(content_hash, str(error))
    if erased_count(project.ledger) != len(delivery.erased):  # The erasure may have missed this file.
        project.lake.store.delete(key)
        return leases.interrupted
    return _succeeded(content_hash, version)


def _attempt(project: Project, job: Job) -> Outcome:
    try:
        outcome = _read(project, job)
        now = project.landing.stat(job.path)
    except Exception as error:  # Whatever breaks one file must not stop the others.
        if isinstance(error, FileNotFoundError) and project.landing.stat(job.path) is None:
            return lambda job: replace(leases.failed(job, DELETED_UNREAD), deleted=True)
        cause = f"{type(error).__name__}: {error}"
        return lambda job: replace(job, status=Status.IN_QUEUE, owner=None, error=cause)
    if now and now.stamp != job.stamp:  # What was read may be a mix of two versions.
        return lambda job: replace(
            job, status=Status.IN_QUEUE, owner=None, error="it changed while being read"
        )
    # This worker's settings may be older than those under which the job was queued.
    return lambda job: replace(outcome(job), settings=reading_settings(project, job.source))


def ingest_file(project: Project, path: str, run_id: str = "") -> Job | None:
    """The finished job, or None if it was done already or another worker has it."""
    ledger = project.ledger
    while job := leases.claim(ledger, path, leases.new_owner(run_id)):
        if job.status is Status.PROCESSING:
            with leases.kept_alive(ledger, job):
                job = leases.as_holder(ledger, job, _attempt(project, job))
        if job is None or not job.is_pending:
            return job
        _restamp(project, job)
    return None


def _restamp(project: Project, job: Job) -> None:
    """Unlike a scan this keeps the attempts, so a file that never stops growing cannot hold a worker."""
    if entry := project.landing.stat(job.path):
        project.ledger.put_many([replace(job, stamp=entry.stamp, size=entry.size)])


def files_at_once(cores: int) -> int:
    """The extra ones keep the cores busy while others wait for the disk or the network."""
    return min(cores, MOST_READERS) + 4


def ingest(project: Project, paths: list[str], run_id: str = "") -> Iterator[Job]:
    """Yields each job as it finishes."""
    if not paths:
        return
    _ = project.lake, project.landing  # Opened once, before the threads race to.
    # One of these may be what killed the process, and must not use up the attempts of the others.
    suspects = {job.path for job in project.ledger.with_status(Status.PROCESSING) if job.attempts >= 2}
    pool = ThreadPoolExecutor(files_at_once(os.cpu_count() or 1))
    try:
        futures = [pool.submit(ingest_file, project, path, run_id) for path in paths if path not in suspects]
        for future in as_completed(futures):
            if job := future.result():
                yield job
    finally:
        pool.shutdown(cancel_futures=True)
    yield from filter(None, (ingest_file(project, path, run_id) for path in paths if path in suspects))


def retry(project: Project, job: Job) -> Job | None:
    """Queues a failed file again, if it is still in landing."""
    return Scanner(project).observe(job.path) or project.ledger.update(
        job.path, lambda job: requeued(job) if job.is_failing else None
    )
