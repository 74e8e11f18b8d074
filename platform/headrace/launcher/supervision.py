"""Settles `ingest` runs: notices dead workers, frees their files, and bounds how often a file is tried.

Nothing here starts a run. A freed file is in the queue again, and the dispatcher takes it from there.
"""

import time

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunRecord, RunsFilter

from headrace.launcher import tags
from headrace.launcher.history import Setback, pending_jobs_of, setbacks
from headrace.launcher.local import relay_cancellations
from headrace.launcher.outcomes import outcome_of
from headrace.launcher.tags import Outcome
from headrace.launcher.tasks import Task, task_of
from headrace.run_configs import INGEST_JOB
from headrace.runs import UNFINISHED
from headrace_assets.lake import leases
from headrace_resources.ledger import Job, Status
from headrace_resources.ledger.owners import run_of
from headrace_resources.project import Project

# Runs that a file may lose, beyond its interruptions on Spot.
MAX_SETBACKS = 5
# After a failure with no known cause; it doubles each time.
FIRST_WAIT_SECONDS = 10
# How long a worker may outlive its run.
_EXIT_SECONDS = 60
# ECS may deny a task for a few minutes after starting it.
_LISTING_SECONDS = 300


def supervise(project: Project, instance: DagsterInstance) -> list[DagsterRun]:
    """Returns the `ingest` runs that still own their files."""
    if project.config.workers:
        relay_cancellations(instance)
    records = {
        record.dagster_run.run_id: record
        for wanted in (
            RunsFilter(job_name=INGEST_JOB, statuses=UNFINISHED),
            RunsFilter(job_name=INGEST_JOB, tags=tags.UNSETTLED),
        )
        for record in instance.get_run_records(wanted)
    }
    return [record.dagster_run for record in records.values() if not _settle(project, instance, record)]


def _settle(project: Project, instance: DagsterInstance, record: RunRecord) -> bool:
    run = record.dagster_run
    task = task_of(run)
    if task and not task.is_stopped:
        if record.end_time and time.time() - record.end_time > _EXIT_SECONDS:
            task.stop("Its Dagster run has ended")
        return False
    launched = tags.is_remote(run) and bool(run.tags.get(tags.TASK))
    if launched and not task and time.time() - float(run.tags[tags.LAUNCHED_AT]) < _LISTING_SECONDS:
        return False
    if launched and not run.is_finished:
        record = _end_run(instance, run.run_id, task)
        run = record.dagster_run
    if not run.is_finished:
        return False
    outcome = outcome_of(instance, run, task)
    if not _free_files(project, instance, record, outcome, task.reason if task else ""):
        return False
    settled = {tags.OUTCOME: outcome.value}
    if launched:
        lived = (record.end_time or time.time()) - float(run.tags[tags.LAUNCHED_AT])
        settled[tags.SECONDS] = f"{task.billed_seconds if task else lived:.0f}"
    instance.add_run_tags(run.run_id, settled)
    return True


def _end_run(instance: DagsterInstance, run_id: str, task: Task | None) -> RunRecord:
    """Reads the run anew, because its worker may have finished it just before stopping."""
    wanted = RunsFilter(run_ids=[run_id])
    run = instance.get_runs(wanted)[0]
    message = f"The worker's task has stopped: {task.reason if task else 'ECS no longer lists it'}"
    if run.status is DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run, message)
    elif not run.is_finished:
        instance.report_run_failed(run, message)
    return instance.get_run_records(wanted)[0]


def _free_files(
    project: Project, instance: DagsterInstance, record: RunRecord, outcome: Outcome, reason: str
) -> bool:
    """False while the files must wait before their next try. Safe to repeat."""
    if outcome is Outcome.DONE:
        return True
    run, ended_at = record.dagster_run, record.end_time or time.time()
    # A file queued since then has new content, or was retried by hand.
    jobs = [job for job in pending_jobs_of(project, run) if job.queued_at < ended_at]
    earlier = setbacks(instance, jobs)
    workers = project.config.workers
    limit = MAX_SETBACKS + (workers.spot_interruptions if workers else 0)
    for job in jobs:
        in_hand = run_of(job.owner) == run.run_id
        cause = _cause_to_give_up(outcome, earlier[job.path], limit, in_hand)
        if cause and (in_hand or job.status is Status.IN_QUEUE):
            _give_up(project, job, f"{cause} (run {run.run_id[:8]}{reason and ': '}{reason})", in_hand)
    leases.release_run(project.ledger, run.run_id)
    if outcome is not Outcome.FAILED or not jobs:
        return True
    failures = max(sum(found.outcome is Outcome.FAILED for found in history) for history in earlier.values())
    return bool(time.time() >= ended_at + FIRST_WAIT_SECONDS * 2**failures)


def _cause_to_give_up(outcome: Outcome, earlier: list[Setback], limit: int, in_hand: bool) -> str | None:
    if outcome is Outcome.CANCELLED:
        return "its run was cancelled"
    # The files in hand go first, so that one which kills its worker does not take the batch with it.
    times = 1 + sum(found.outcome is outcome for found in earlier)
    if in_hand and outcome is Outcome.OUT_OF_MEMORY and times >= 2:
        return "its worker ran out of memory twice"
    if in_hand and outcome is Outcome.FAILED and times >= 3:
        return "its worker crashed three times"
    if len(earlier) + 1 >= limit:
        return f"{len(earlier) + 1} runs in a row stopped before finishing it"
    return None


def _give_up(project: Project, job: Job, cause: str, in_hand: bool) -> None:
    """The write is conditional, so a file that changed meanwhile stays in the queue."""
    freed = leases.interrupted(job) if in_hand else job
    project.ledger.put_many([leases.failed(freed, f"{cause}; `headrace retry` queues it", retryable=True)])
