"""Whether the data is fresh and right: files, freshness, tests and `verify`."""

from dataclasses import dataclass
from datetime import UTC, datetime

from dagster import (
    AssetCheckKey,
    AssetCheckSeverity,
    DagsterInstance,
    DagsterRunStatus,
    RunRecord,
    RunsFilter,
)

from headrace.report.panels import Section
from headrace_assets.lake.assets import file_error
from headrace_assets.raw.freshness import Freshness
from headrace_resources.ledger import Job

_LISTED = 20


@dataclass(frozen=True)
class Health:
    is_well: bool
    line: str
    section: Section


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _last_run(instance: DagsterInstance, job: str) -> RunRecord | None:
    ended = RunsFilter(job_name=job, statuses=[DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE])
    return next(iter(instance.get_run_records(ended, limit=1)), None)


def _when(run: RunRecord) -> str:
    return f"{datetime.fromtimestamp(run.end_time or 0, UTC):%Y-%m-%d %H:%M} UTC"


def health(
    instance: DagsterInstance,
    checks: list[AssetCheckKey],
    jobs: list[Job],
    tables: list[Freshness],
    unmatched: list[str],
) -> Health:
    records = map(instance.get_latest_asset_check_evaluation_record, checks)
    results = [record.evaluation for record in records if record and record.evaluation]
    objections = {
        f"{found.asset_key.to_user_string()}, {found.check_name}": found.severity
        for found in results
        if not found.passed
    }
    failing = [name for name, severity in objections.items() if severity is AssetCheckSeverity.ERROR]
    update, verify = _last_run(instance, "update"), _last_run(instance, "verify")
    troubles = {
        "failed file": [file_error(job) for job in jobs if job.is_failing],
        "stale table": [
            f"{table.source}/{table.country}: {table.as_text}" for table in tables if table.is_stale
        ],
        "failing test": failing,
        "test warning": [name for name in objections if name not in failing],
        "unmatched file": unmatched,
    }
    problems = [_counted(len(found), kind) for kind, found in troubles.items() if found]
    problems += [
        f"the last {run.dagster_run.job_name} failed"
        for run in (update, verify)
        if run and run.dagster_run.is_failure
    ]
    lines = [f"{kind.capitalize()}: {text}" for kind, found in troubles.items() for text in found[:_LISTED]]
    if waiting := sum(job.is_pending or job.unloaded for job in jobs):
        lines.append(f"Not in the tables yet: {_counted(waiting, 'file')}.")
    passed = f"{len(results) - len(objections):,} of {_counted(len(results), 'check')} on the models pass"
    verified = (
        f"verify {'passed' if verify.dagster_run.is_success else 'failed'} at {_when(verify)}"
        if verify
        else "verify has not run yet"
    )
    lines.append(f"{passed}, and {verified}.")
    if problems:
        line = f"The data needs attention: {', '.join(problems)}."
    elif tables:
        line = f"The data is fresh and right: {passed}, and {verified}."
    else:
        line = "No data has been loaded yet."
    return Health(bool(tables) and not problems, line, Section("Checks", [], {}, lines))
