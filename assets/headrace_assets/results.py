"""What runs have found, kept in the ledger, so that `headrace status` needs neither Dagster nor dbt.

None of it holds a row's values.
"""

import time
from dataclasses import dataclass

from headrace_resources.ledger import Job, Ledger
from headrace_resources.stored import Note

# Both keep a note well within DynamoDB's item.
_MOST_KEPT, _LONGEST_MESSAGE = 200, 1000
_BAD_ROWS_SECONDS = 7 * 86400


@dataclass(frozen=True)
class FailedCheck:
    """Of a model: that it does not build, or a dbt test that fails or warns."""

    asset: str
    check: str
    message: str
    is_error: bool


@dataclass(frozen=True)
class JobResult:
    at: float
    error: str | None


@dataclass(frozen=True)
class _BadRows:
    content_hash: str
    message: str
    loaded_at: float


FAILED_CHECKS = Note("failed_checks", list[FailedCheck], default=list)
_JOB_RESULT = Note("result:{}", JobResult, default=lambda: JobResult(0, None))
_BAD_ROWS = Note("bad_rows", dict[str, _BadRows], default=dict)


def with_result(
    known: list[FailedCheck], asset: str, check: str, message: str, is_error: bool
) -> list[FailedCheck]:
    """The failed checks after one more result. A check that has passed has no message."""
    others = [failed for failed in known if (failed.asset, failed.check) != (asset, check)]
    new = [FailedCheck(asset, check, message[:_LONGEST_MESSAGE], is_error)] if message else []
    return [*others, *new][-_MOST_KEPT:]


def job_result(ledger: Ledger, job: str) -> JobResult | None:
    """How the last step of a Dagster job ended."""
    return _JOB_RESULT.of(job).find(ledger)


def note_job_result(ledger: Ledger, job: str, error: str | None) -> None:
    _JOB_RESULT.of(job).write(ledger, JobResult(time.time(), error and error[:_LONGEST_MESSAGE]))


def note_bad_rows(ledger: Ledger, serious: list[tuple[Job, str]]) -> None:
    """Takes the files just loaded whose bad rows are a failure, and why. Callers hold the writer lock."""
    if serious:
        new = {
            job.path: _BadRows(job.good.content_hash, why, time.time()) for job, why in serious if job.good
        }
        newest = sorted((_BAD_ROWS.read(ledger) | new).items(), key=lambda item: item[1].loaded_at)
        _BAD_ROWS.write(ledger, dict(newest[-_MOST_KEPT:]))


def bad_rows(ledger: Ledger) -> list[tuple[Job, str]]:
    """Those of the last week, unless the file has since been corrected, read otherwise or retracted."""
    return [
        (job, noted.message)
        for path, noted in _BAD_ROWS.read(ledger).items()
        if time.time() < noted.loaded_at + _BAD_ROWS_SECONDS
        and (job := ledger.get(path))
        and job.good
        and job.good.content_hash == noted.content_hash
        and any(job.good.rejected.values())
        and not job.retracted
    ]
