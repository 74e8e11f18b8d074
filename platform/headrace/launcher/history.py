"""What has gone wrong for each file so far. Batches are packed anew each time, so this goes by file."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dagster import DagsterInstance, DagsterRun, RunsFilter

from headrace.launcher import tags
from headrace.launcher.tags import Outcome
from headrace.run_configs import INGEST_JOB
from headrace_resources.ledger import Job
from headrace_resources.project import Project

_SETBACKS = [Outcome.INTERRUPTED, Outcome.NO_CAPACITY, Outcome.OUT_OF_MEMORY, Outcome.FAILED]


@dataclass(frozen=True)
class Setback:
    outcome: Outcome
    # 0 for a run beside the daemon.
    memory_gib: int = 0


def pending_jobs_of(project: Project, run: DagsterRun) -> list[Job]:
    return [job for job in map(project.ledger.get, tags.paths_of(run)) if job and job.is_pending]


def setbacks(instance: DagsterInstance, jobs: Iterable[Job]) -> dict[str, list[Setback]]:
    """By path, oldest first, since the file was queued: new content or `headrace retry` starts afresh."""
    queued_at = {job.path: job.queued_at for job in jobs}
    found: dict[str, list[Setback]] = {path: [] for path in queued_at}
    if not found:
        return found
    # Only a coarse filter: the database has its own clock.
    since = datetime.fromtimestamp(min(queued_at.values()), UTC) - timedelta(minutes=5)
    outcomes = {tags.OUTCOME: [outcome.value for outcome in _SETBACKS]}
    records = instance.get_run_records(
        RunsFilter(job_name=INGEST_JOB, tags=outcomes, updated_after=since), ascending=True
    )
    for record in records:
        run = record.dagster_run
        memory_gib = int(run.tags[tags.MEMORY_MIB]) // 1024 if tags.is_remote(run) else 0
        for path in found.keys() & tags.paths_of(run):
            if (record.end_time or 0) > queued_at[path]:
                found[path].append(Setback(Outcome(run.tags[tags.OUTCOME]), memory_gib))
    return found
