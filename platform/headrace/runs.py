"""What sensors, schedules, alerts and commands ask about Dagster's runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from dagster import DagsterEventType, DagsterInstance, DagsterRun, DagsterRunStatus, RunRecord, RunsFilter

from headrace.run_configs import UPDATE_JOB
from headrace_resources.ledger.owners import process_is_gone, renewed

FINISHED = [DagsterRunStatus.SUCCESS, DagsterRunStatus.FAILURE, DagsterRunStatus.CANCELED]
UNFINISHED = [status for status in DagsterRunStatus if status not in FINISHED]
_ALIVE_AT = ".headrace/alive_at"
_SILENT_SECONDS = 120


def job_label(run: DagsterRun) -> str:
    """Dagster's own job for assets that are materialized from the UI is named __ASSET_JOB."""
    return "materialize" if run.job_name.startswith("__") else run.job_name


def unfinished_updates(instance: DagsterInstance) -> list[RunRecord]:
    return list(instance.get_run_records(RunsFilter(job_name=UPDATE_JOB, statuses=UNFINISHED)))


def last_updates(instance: DagsterInstance, count: int) -> list[RunRecord]:
    """Finished ones, newest first."""
    return list(instance.get_run_records(RunsFilter(job_name=UPDATE_JOB, statuses=FINISHED), limit=count))


@contextmanager
def heartbeat(instance: DagsterInstance, run_id: str) -> Iterator[dict[str, str]]:
    """Shows other machines that a run's process lives. Yields the tags that the run must start with."""

    def beat() -> dict[str, str]:
        return {_ALIVE_AT: f"{time.time():.0f}"}

    with renewed(lambda: instance.add_run_tags(run_id, beat()), _SILENT_SECONDS):
        yield beat()


def is_silent(run: DagsterRun) -> bool:
    return time.time() - float(run.tags.get(_ALIVE_AT, "inf")) > _SILENT_SECONDS


def fail_dead_runs(instance: DagsterInstance) -> None:
    """The default launcher has no health check, so a run killed with its server would stay STARTED."""
    if instance.run_launcher.supports_check_run_worker_health:  # Its runs may be on other machines.
        return
    for run_id in instance.get_run_ids(RunsFilter(statuses=[DagsterRunStatus.STARTED])):
        for start in instance.all_logs(run_id, of_type=DagsterEventType.RUN_START):
            pid = start.get_dagster_event().pid
            if pid and process_is_gone(pid, seen_at=start.timestamp):
                # Read anew, because it may have finished just before it exited.
                run = instance.get_run_by_id(run_id)
                if run and not run.is_finished:
                    instance.report_run_failed(run, f"The run's process ({pid}) is gone.")
