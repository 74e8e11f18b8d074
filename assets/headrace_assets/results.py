"""What runs have found, kept in the ledger, so that the list of problems needs no Dagster and no warehouse.

None of it holds a row's values.
"""

import time
from dataclasses import dataclass, replace

from headrace_resources.ledger import Job, Ledger
from headrace_resources.stored import Note

# Both keep a note well within DynamoDB's item.
_MOST_KEPT, _LONGEST_MESSAGE = 150, 1500
_BAD_ROWS_SECONDS = 7 * 86400


@dataclass(frozen=True)
class FailedCheck:
    """Of a model: that it does not build, or a dbt test that fails or warns."""

    asset: str
    check: str
    message: str
    is_error: bool
    run_id: str = ""


@dataclass(frozen=True)
class JobResult:
    at: float
    error: str | None
    run_id: str = ""


@dataclass(frozen=True)
class BadRows:
    content_hash: str
    message: str
    loaded_at: float
    run_id: str = ""


FAILED_CHECKS = Note("failed_checks", list[FailedCheck], default=list)
_JOB_RESULT = Note("result:{}", JobResult, default=lambda: JobResult(0, None))
_BAD_ROWS = Note("bad_rows", dict[str, BadRows], default=dict)


def with_result(known: list[FailedCheck], result: FailedCheck) -> list[FailedCheck]:
    """The failed checks after one more result. A check that has passed has no message."""
    others = [failed for failed in known if (failed.asset, failed.check) != (result.asset, result.check)]
    new = [replace(result, message=result.message[:_LONGEST_MESSAGE])] if result.message else []
    return [*others, *new][-_MOST_KEPT:]


def job_result(ledger: Ledger, job: str) -> JobResult | None:
    """How the last `update`, `verify` or `exports/<name>` ended, or the last `parse` that failed a run."""
    return _JOB_RESULT.of(job).find(ledger)


def note_job_result(ledger: Ledger, job: str, error: str | None, run_id: str) -> None:
    _JOB_RESULT.of(job).write(ledger, JobResult(time.time(), error and error[:_LONGEST_MESSAGE], run_id))


def note_bad_rows(ledger: Ledger, serious: list[tuple[Job, str]], run_id: str) -> None:
    """Takes the files just loaded whose bad rows are a failure, and why. Callers hold the writer lock."""
    if serious:
        new = {
            job.path: BadRows(job.good.content_hash, why, time.time(), run_id)
            for job, why in serious
            if job.good
        }
        newest = sorted((_BAD_ROWS.read(ledger) | new).items(), key=lambda item: item[1].loaded_at)
        _BAD_ROWS.write(ledger, dict(newest[-_MOST_KEPT:]))


def bad_rows(ledger: Ledger) -> list[tuple[Job, BadRows]]:
    """Those of the last week, unless the file has since been corrected, read otherwise or retracted."""
    return [
        (job, noted)
        for path, noted in _BAD_ROWS.read(ledger).items()
        if time.time() < noted.loaded_at + _BAD_ROWS_SECONDS
        and (job := ledger.get(path))
        and job.good
        and job.good.content_hash == noted.content_hash
        and any(job.good.rejected.values())
        and not job.retracted
    ]
