"""Works through jobs: landing file in, lake file out. It never opens the warehouse."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import cast

from headrace_assets.lake import leases, versions
from headrace_assets.lake.erased import GuardedLake, OvertakenError
from headrace_assets.lake.reading import MOST_READERS
from headrace_assets.lake.routing import Route, is_marker
from headrace_assets.lake.scanning import DELETED_UNREAD, Scanner
from headrace_resources.digests import file_digest
from headrace_resources.errors import BadFileError, as_headrace_error
from headrace_resources.lake_stamps import note_ingested
from headrace_resources.ledger import Job, Status, Version
from headrace_resources.notices import notify
from headrace_resources.stores import Store

Outcome = Callable[[Job], Job]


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


def _refused(content_hash: str, cause: str, values: str = "") -> Outcome:
    def record(job: Job) -> Job:
        if job.retracted and job.content_hash not in (None, content_hash):
            # New content ends a retraction, but must not bring the withdrawn rows back.
            job = replace(job, retracted=False, good=None)
        return replace(leases.failed(job, cause, values=values), content_hash=content_hash)

    return record


def files_at_once(cores: int) -> int:
    """The extra ones keep the cores busy while others wait for the disk or the network."""
    return min(cores, MOST_READERS) + 4


class Ingester:
    def __init__(self, scanner: Scanner, lake: Store, run_id: str = "") -> None:
        self.scanner, self._lake, self._run_id = scanner, lake, run_id
        self._config, self._landing, self._ledger = scanner.config, scanner.landing, scanner.ledger

    def _read(self, job: Job, routes: list[Route]) -> Outcome:
        if is_marker(job.path):
            return _succeeded(None, None)
        delivery = versions.delivery_of(job, self._config, self._ledger)
        with self._landing.local_copy(job.path) as file:
            content_hash = file_digest(file)
            if len(routes) > 1:
                names = " and ".join(route.source for route in routes)
                return _refused(content_hash, f"the sources {names} match it; narrow the `pattern` of one")
            key = versions.version_key(delivery, content_hash)
            if job.good and job.good.key == key and self._lake.stat(key):
                return _succeeded(content_hash, job.good)
            try:
                if file.stat().st_size == 0 and job.good and any(job.good.rows.values()):
                    raise BadFileError("truncated: zero bytes where there were rows")
                lake = cast(Store, GuardedLake(self._lake, self._ledger, len(delivery.erased)))
                return _succeeded(content_hash, versions.add(lake, file, delivery, content_hash))
            except BadFileError as error:
                return _refused(content_hash, str(error), error.values)
            except OvertakenError:
                return leases.interrupted

    def _attempt(self, job: Job) -> Outcome:
        routes = self.scanner.router.routes(job.path)
        try:
            outcome = self._read(job, routes)
            now = self._landing.stat(job.path)
        except Exception as error:  # Whatever breaks one file must not stop the others.
            if isinstance(error, FileNotFoundError) and self._landing.stat(job.path) is None:
                return lambda job: replace(leases.failed(job, DELETED_UNREAD), deleted=True)
            cause = f"{type(error).__name__}: {as_headrace_error(error) or error}"
            return lambda job: replace(job, status=Status.IN_QUEUE, owner=None, error=cause)
        if now and now.stamp != job.stamp:  # What was read may be a mix of two versions.
            return lambda job: replace(
                job, status=Status.IN_QUEUE, owner=None, error="it changed while being read"
            )
        # This worker's settings may be older than those under which the job was queued.
        return lambda job: replace(outcome(job), settings=self.scanner.settings_of(routes))

    def ingest_file(self, path: str) -> Job | None:
        """The finished job, or None if it was done already or another worker has it."""
        ledger = self._ledger
        while job := leases.claim(ledger, path, leases.new_owner(self._run_id)):
            if job.status is Status.PROCESSING:
                with leases.kept_alive(ledger, job):
                    job = leases.as_holder(ledger, job, self._attempt(job))
            if job is None or not job.is_pending:
                return job
            # Unlike a scan this keeps the attempts, so a file that never stops growing cannot hold a worker.
            if entry := self._landing.stat(job.path):
                ledger.put_many([replace(job, stamp=entry.stamp, size=entry.size)])
        return None

    def _finishing(self, paths: list[str]) -> Iterator[Job | None]:
        # One of these may be what killed the process, and must not use up the attempts of the others.
        suspects = {job.path for job in self._ledger.with_status(Status.PROCESSING) if job.attempts >= 2}
        pool = ThreadPoolExecutor(files_at_once(os.cpu_count() or 1))
        try:
            futures = [pool.submit(self.ingest_file, path) for path in paths if path not in suspects]
            yield from (future.result() for future in as_completed(futures))
        finally:
            pool.shutdown(cancel_futures=True)
        yield from (self.ingest_file(path) for path in paths if path in suspects)

    def ingest(self, paths: list[str]) -> list[Job]:
        """The jobs that were finished here."""
        done = []
        for job in filter(None, self._finishing(paths) if paths else ()):
            done.append(job)
            notify(f"Ingested {len(done):,} of {len(paths):,} files", passing=True)
        if done:  # So that a ledger from before these files is noticed, if one is restored.
            note_ingested(self._lake, done[-1])
        return done
