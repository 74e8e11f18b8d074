"""Sees `ingest` runs to their end: starts those that wait for room, notices dead workers, frees their files.

Nothing here requests a run. A freed file is in the queue again, and the dispatcher takes it from there.
"""

import time

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus, RunRecord, RunsFilter

from headrace.launcher import tags
from headrace.launcher.internals import cancel_on_server
from headrace.launcher.outcomes import freed, outcome_of
from headrace.launcher.placement import place
from headrace.launcher.tags import Outcome
from headrace.launcher.tasks import Task, task_of
from headrace.run_configs import INGEST_JOB
from headrace.runs import UNFINISHED, own_runs
from headrace_assets.lake import leases
from headrace_resources.ledger import Job
from headrace_resources.project import Project

# After a failure with no known cause; it doubles with each attempt.
FIRST_WAIT_SECONDS = 10
# How long a worker may outlive its run.
_EXIT_SECONDS = 60
# ECS may deny a task for a few minutes after starting it.
_LISTING_SECONDS = 300


def _pending_jobs(project: Project, run: DagsterRun) -> list[Job]:
    return [job for job in map(project.ledger.get, tags.paths_of(run)) if job and job.is_pending]


def send_to_worker(project: Project, instance: DagsterInstance, run: DagsterRun) -> bool:
    """Returns False, and starts nothing, if the batch is too light for a worker."""
    settings = project.config.workers
    if not (settings and (worker := place(settings, _pending_jobs(project, run)))):
        return False
    from headrace.launcher.ecs import start  # Only a project with workers waits for dagster-aws to import.

    start(instance, run, settings, worker)
    return True


def supervise(project: Project, instance: DagsterInstance) -> list[DagsterRun]:
    """Returns the `ingest` runs that still own their files."""
    if project.config.workers:
        # The web server is in another container, so it can only mark a local run as cancelling.
        for record in own_runs(instance, RunsFilter(statuses=[DagsterRunStatus.CANCELING])):
            if not tags.is_remote(record.dagster_run):
                cancel_on_server(record.dagster_run)
    records = {
        record.dagster_run.run_id: record
        for wanted in (
            RunsFilter(job_name=INGEST_JOB, statuses=UNFINISHED),
            RunsFilter(job_name=INGEST_JOB, tags=tags.UNSETTLED),
        )
        for record in own_runs(instance, wanted)
    }
    going = [record.dagster_run for record in records.values() if not _settle(project, instance, record)]
    if waiting := [run for run in going if run.status is DagsterRunStatus.STARTING and tags.is_waiting(run)]:
        run = min(waiting, key=lambda run: float(run.tags[tags.LAUNCHED_AT]))  # One a tick, in turn.
        if not send_to_worker(project, instance, run):
            instance.report_run_failed(run, "What is left of its batch needs no worker.")
    return going


def _settle(project: Project, instance: DagsterInstance, record: RunRecord) -> bool:
    """Once the run and its task have both ended, frees its files and tags its outcome. False until then."""
    run = record.dagster_run
    task, launched = task_of(run), tags.has_task(run)
    if task and not task.is_stopped:
        if record.end_time and time.time() - record.end_time > _EXIT_SECONDS:
            task.stop("Its Dagster run has ended")
        return False
    if launched and not task and time.time() - float(run.tags[tags.LAUNCHED_AT]) < _LISTING_SECONDS:
        return False
    if launched and not run.is_finished:
        record = _end_run(instance, run.run_id, task)
        run = record.dagster_run
    if not run.is_finished:
        return False
    outcome, ended_at = outcome_of(instance, run, task), record.end_time or time.time()
    if outcome is not Outcome.DONE and not _free_files(project, run, ended_at, outcome, task):
        return False
    settled = {tags.OUTCOME: outcome.value}
    if launched:
        lived = ended_at - float(run.tags[tags.LAUNCHED_AT])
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
    project: Project, run: DagsterRun, ended_at: float, outcome: Outcome, task: Task | None
) -> bool:
    """Queues the run's unfinished files again. False while they must still wait for their next try."""
    # A file queued since then has new content, or was retried by hand.
    jobs = [job for job in _pending_jobs(project, run) if job.queued_at < ended_at]
    limit = project.config.workers.spot_interruptions if project.config.workers else 0
    jobs = freed(jobs, run, outcome, task.reason if task else "", limit)
    attempts = max((job.attempts for job in jobs if job.is_pending), default=0)
    wait = FIRST_WAIT_SECONDS * 2 ** (attempts - 1) if attempts and outcome is Outcome.FAILED else 0
    if wait and time.time() < ended_at + wait:
        return False
    project.ledger.put_many(jobs)  # The writes are conditional, so a file that changed meanwhile is spared.
    leases.release_run(project.ledger, run.run_id)
    return True
