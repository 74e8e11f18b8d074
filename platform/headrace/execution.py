"""Runs a Dagster job in the command's own process, recorded on the project's instance."""

from typing import Any

from dagster import DagsterEventType, ExecuteInProcessResult

from headrace.instance import open_instance
from headrace.jobs import build_job
from headrace.runs import fail_dead_runs
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def _failure(result: ExecuteInProcessResult) -> HeadraceError:
    failed = result.filter_events(lambda event: event.event_type is DagsterEventType.STEP_FAILURE)
    data = failed[0].step_failure_data if failed else None
    if data and (ours := data.user_failure_data):
        error = HeadraceError(ours.description)
        error.exit_status = int(str(ours.metadata["exit_status"].value))
        return error
    cause = (data.error.cause or data.error).message.strip() if data and data.error else "it was interrupted"
    return HeadraceError(f"run {result.run_id} failed: {cause}")


def execute(project: Project, job: str, run_config: dict[str, Any]) -> tuple[list[str], HeadraceError | None]:
    """What each finished step had to say, and why the run failed if it did."""
    with open_instance(project) as instance:
        fail_dead_runs(instance)
        result = build_job(project, job).execute_in_process(
            run_config | _QUIET, instance, raise_on_error=False
        )
    steps = [event.step_key for event in result.get_step_success_events() if event.step_key]
    summaries = [summary for step in steps if (summary := result.output_for_node(step))]
    return summaries, None if result.success else _failure(result)
