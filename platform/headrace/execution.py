"""Runs a Dagster job in the command's own process, recorded on the project's instance."""

from collections.abc import Collection
from datetime import UTC, date, datetime
from uuid import uuid4

from dagster import AssetKey, DagsterEventType, Definitions, ExecuteInProcessResult

from headrace.instance import open_instance
from headrace.run_configs import RunConfig
from headrace.runs import fail_dead_runs, heartbeat
from headrace_assets.models.graph import Key
from headrace_assets.raw.assets import serious_rejects
from headrace_assets.steps import SCOPE
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def _failure(result: ExecuteInProcessResult) -> HeadraceError:
    failed = result.filter_events(lambda event: event.event_type is DagsterEventType.STEP_FAILURE)
    data = failed[0].step_failure_data if failed else None
    if data and (ours := data.user_failure_data):
        # Each export has a step, so several can fail.
        said = (event.step_failure_data.user_failure_data for event in failed)
        error = HeadraceError("\n".join(each.description or "" for each in said if each))
        error.exit_status = int(str(ours.metadata["exit_status"].value))
        return error
    cause = (data.error.cause or data.error).message.strip() if data and data.error else "it was interrupted"
    return HeadraceError(f"run {result.run_id} failed: {cause}")


def execute(
    project: Project,
    definitions: Definitions,
    name: str,
    run_config: RunConfig,
    assets: Collection[Key] = (),
    scope: str = "",
    day: date | None = None,
) -> list[str]:
    """Raises HeadraceError if the run fails. Returns what is seriously wrong with the rows that it loaded."""
    job, anchor = definitions.resolve_job_def(name), None
    if assets:
        # A planned check that had nothing to look at would show as skipped, and hide its last result.
        job = job.get_subset(asset_selection={AssetKey(key) for key in assets}, asset_check_selection=set())
        if days := job.partitions_def:
            today = datetime.now(UTC).date()
            anchor = max(min(day or today, today).isoformat(), days.get_first_partition_key() or "")
    run_id = str(uuid4())
    with open_instance(project) as instance, heartbeat(instance, run_id) as tags:
        fail_dead_runs(instance)
        tags |= {SCOPE: scope} if scope else {}
        result = job.execute_in_process(
            run_config | _QUIET, instance, anchor, raise_on_error=False, run_id=run_id, tags=tags
        )
    if not result.success:
        raise _failure(result)
    said = filter(None, map(serious_rejects, result.get_asset_check_evaluations()))
    return [problem for text in said for problem in text.splitlines()[:-1]]
