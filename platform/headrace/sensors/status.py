"""Keeps the UI true between runs: checks that change with no run, and days on which nothing happened."""

from collections.abc import Iterable, Iterator

from dagster import (
    AssetCheckEvaluation,
    AssetCheckKey,
    AssetKey,
    AssetMaterialization,
    DagsterInstance,
    RepositoryDefinition,
    RunsFilter,
    SensorEvaluationContext,
    SensorResult,
)
from pydantic import BaseModel

from headrace.launcher.internals import CHECK_RAN
from headrace.own_code import LOADS, broken_files
from headrace.ownership import is_own_event, own_steps
from headrace.run_configs import INGEST_JOB
from headrace.runs import FINISHED, UNFINISHED, last_updates, unfinished_updates
from headrace_assets.lake.assets import unmatched_checks
from headrace_assets.lake.backlog import pending_jobs
from headrace_assets.models.assets import mistake_check
from headrace_assets.models.graph import Graph
from headrace_assets.raw.assets import freshness_checks
from headrace_assets.steps import evaluation
from headrace_resources.digests import digest
from headrace_resources.project import Project

_EVENTS_A_TICK = 2000


class StatusCursor(BaseModel):
    """What the sensor has recorded. Losing it only repeats those events."""

    # A digest of each check's last result.
    checks: dict[str, str] = {}
    # The first and last partition, and the assets, when no day was left to mark.
    marked: str = ""
    # The run that had finished last when checks without a result were last looked for.
    last_finished: str = ""


def _checks(
    project: Project, graph: Graph, repository: RepositoryDefinition | None
) -> Iterator[AssetCheckEvaluation]:
    yield from unmatched_checks(project.config, project.ledger)
    yield from freshness_checks(project.config, project.ledger)
    if graph.mistake:
        yield mistake_check(graph, graph.mistake)
    for key, error in broken_files(repository).items():
        yield evaluation(key, LOADS, [error], is_error=True)


def _quiet_days(instance: DagsterInstance, key: AssetKey, days: list[str]) -> list[AssetMaterialization]:
    """Events for the days of an up-to-date table that no run recorded, because they have no rows."""
    missing = sorted(set(days) - instance.get_materialized_partitions(key))
    # The asset's page reads the table's figures from its newest event.
    latest = instance.get_latest_materialization_event(key) if missing else None
    earlier = latest.asset_materialization.metadata if latest and latest.asset_materialization else {}
    table = {name: earlier[name] for name in ("dagster/column_schema", "rows_in_table") if name in earlier}
    return [
        AssetMaterialization(
            key,
            "No rows fall on this day.",
            {"dagster/partition_row_count": 0, **(table if day == missing[-1] else {})},
            day,
        )
        for day in missing
    ]


def _restated(instance: DagsterInstance, checks: Iterable[AssetCheckKey]) -> list[AssetCheckEvaluation]:
    """Each check's last result, as a new event. The UI shows only a check's newest event."""
    restated = []
    for check in checks:
        history = instance.event_log_storage.get_asset_check_execution_history(check, 1, status=CHECK_RAN)
        if history and (last := history[0].evaluation):
            restated.append(
                AssetCheckEvaluation(
                    last.asset_key, last.check_name, last.passed, last.metadata, severity=last.severity
                )
            )
    return restated


def _abandoned_checks(
    instance: DagsterInstance, repository: RepositoryDefinition, shown: StatusCursor
) -> set[AssetCheckKey]:
    """Checks that a run planned and never reached, as when it was cancelled. That hides their results."""
    newest = instance.get_run_records(RunsFilter(statuses=FINISHED), limit=1, order_by="update_timestamp")
    if not newest or (run_id := newest[0].dagster_run.run_id) == shown.last_finished:
        return set()
    going = instance.get_runs(RunsFilter(statuses=UNFINISHED))
    # An old result that is restated now could land after the new one of a run that is building tables.
    if any(run.job_name != INGEST_JOB and own_steps(instance, run) & {"raw", "models"} for run in going):
        return set()
    shown.last_finished, going_ids = run_id, {run.run_id for run in going}
    checks = list(repository.asset_graph.asset_check_keys)
    return {
        check
        for check, record in instance.event_log_storage.get_latest_asset_check_execution_by_key(
            checks
        ).items()
        if record.status not in CHECK_RAN
        and record.run_id not in going_ids
        and record.event
        and is_own_event(instance, record.event)
    }


def _is_up_to_date(project: Project, instance: DagsterInstance) -> bool:
    last = next(iter(last_updates(instance, 1)), None)
    if not (last and last.dagster_run.is_success) or unfinished_updates(instance):
        return False
    return not any(project.ledger.unloaded()) and not pending_jobs(project.ledger)


def _days_to_mark(
    instance: DagsterInstance, repository: RepositoryDefinition, keys: list[AssetKey], shown: StatusCursor
) -> list[AssetMaterialization]:
    keys = [key for key in keys if repository.asset_graph.has(key)]
    partitions = repository.asset_graph.get(keys[0]).partitions_def if keys else None
    days = list(partitions.get_partition_keys()) if partitions else []
    if (state := digest(days[:1], days[-1:], repr(keys))) == shown.marked:
        return []
    events: list[AssetMaterialization] = []
    for key in keys:
        if len(events) >= _EVENTS_A_TICK:
            return events
        events += _quiet_days(instance, key, days)
    shown.marked = state
    return events


def status_tick(project: Project, context: SensorEvaluationContext, graph: Graph) -> SensorResult:
    shown = StatusCursor.model_validate_json(context.cursor or "{}")
    instance, repository = context.instance, context.repository_def
    days: list[AssetMaterialization] = []
    hidden: set[AssetCheckKey] = set()
    if repository:
        if _is_up_to_date(project, instance):
            daily = [AssetKey(model.key) for model in reversed(graph.tables) if model.day]
            daily += [AssetKey(["raw", *table]) for table in project.config.raw_tables]
            days = _days_to_mark(instance, repository, daily, shown)
        hidden = _abandoned_checks(instance, repository, shown)
        # The UI also hides a result that is older than its asset's newest materialization, even a failure.
        for key in {day.asset_key for day in days}:
            hidden |= repository.asset_graph.get(key).check_keys
    checks, digests = [], {}
    for check in _checks(project, graph, repository):
        name = f"{check.asset_key.to_user_string()}:{check.check_name}"
        digests[name] = digest(repr(check.metadata))[:8]
        if digests[name] != shown.checks.get(name) or check.asset_check_key in hidden:
            checks.append(check)
            hidden.discard(check.asset_check_key)
    shown.checks = digests
    events: list[AssetCheckEvaluation | AssetMaterialization] = [*days, *checks, *_restated(instance, hidden)]
    return SensorResult(
        asset_events=events, skip_reason=f"Recorded {len(events):,} changes.", cursor=shown.model_dump_json()
    )
