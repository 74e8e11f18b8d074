"""Removes a person from the lake and the ledger. The next update takes them out of the warehouse."""

import re
from dataclasses import replace

from headrace_assets.erasure.finding import Findings, find, lake_files
from headrace_assets.erasure.searching import LakeFile
from headrace_assets.lake import leases
from headrace_assets.lake.erased import add_erased, erased_hashes
from headrace_assets.lake.reading.people import hashes_of
from headrace_assets.lake.reading.pipeline import tally
from headrace_resources.digests import digest
from headrace_resources.ledger import Job, Status, Version
from headrace_resources.notices import notify
from headrace_resources.project import Project

__all__ = ["Findings", "find", "remove"]


def _rewrite(project: Project, job: Job, version: Version, file: LakeFile, erased: frozenset[str]) -> None:
    """Under a new key, which is what makes the loader replace the file's rows."""
    key = f"{version.key.rpartition('/')[0]}/{digest(version.key, sorted(erased))}.parquet"
    with project.lake.writing(key) as output:
        file.write_without(erased, output)
        counts = tally(file.engine, output, job.country)
    clean = replace(version, key=key, rows=counts.rows, rejected=counts.rejected)
    project.ledger.update(
        job.path, lambda now: replace(now, good=clean, unloaded=True) if now.good == version else None
    )


def _blank_errors(project: Project, findings: Findings) -> None:
    """An error quotes a value from its file."""

    def blank(job: Job) -> Job | None:
        error = job.error or ""
        if job.path in findings.landing_files or job.deleted or any(text in error for text in findings.ids):
            error = re.sub(r"(?s)'.*'(?= is )", "'(erased)'", error)
        return replace(job, error=error) if job.error and error != job.error else None

    for job in project.ledger.with_status(Status.FAILURE):
        project.ledger.update(job.path, blank)


def remove(project: Project, findings: Findings) -> None:
    """Each step can be repeated, and the list comes first, so a second call finishes a killed one."""
    ledger, store = project.ledger, project.lake
    with ledger.writer_lock(notify):
        add_erased(ledger, hashes_of(findings.user, findings.visitors))
        erased = erased_hashes(ledger)
        keys = [entry.path for entry in store.list()]
        # A listed file that no job has yet must not get one. Workers that finish later check the list.
        for held in list(ledger.with_status(Status.PROCESSING)):
            leases.as_holder(ledger, held, leases.interrupted)
        for key in keys:
            if key.endswith(".tmp"):  # Half written, so it cannot be searched.
                store.delete(key)
        for key, job, file in lake_files(project, keys, "Erasing"):
            holds = any(file.count(erased))
            if job and job.good and holds:
                _rewrite(project, job, job.good, file, erased)
            # Nothing reads a superseded version, so a mere mention is enough to remove it.
            if holds or (not job and file.mentions(findings.ids)):
                store.delete(key)
        _blank_errors(project, findings)
