"""Keeps the UI true between runs: checks that change with no run, and days on which nothing happened."""

from collections.abc import Iterator

from dagster import (
    AssetCheckEvaluation,
    AssetCheckKey,
    AssetKey,
    AssetMaterialization,
    DagsterInstance,
    RepositoryDefinition,
    SensorEvaluationContext,
    SensorResult,
)
from pydantic import BaseModel

from headrace.own_code import LOADS, broken_files
from headrace.runs import last_updates, unfinished_updates
from headrace_assets.lake.assets import unmatched_checks
from headrace_assets.lake.backlog import pending_jobs
from headrace_assets.models.assets import mistake_check
from headrace_assets.models.graph import Graph
from headrace_assets.raw.assets import freshness_checks
from headrace_assets.steps import evaluation
from headrace_resources.digests import digest
from headrace_resources.project import Project

_EVENTS_A_TICK = 2000


class Shown(BaseModel):
    """The cursor. Losing it only repeats what was said."""

    # A digest of each check's last result.
    checks: dict[str, str] = {}
    # The first and last partition, and the assets, when no day was left to mark.
    marked: str = ""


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
    """A table that is up to date is so on every day. For speed, runs record only the days with rows."""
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


def _restated(instance: DagsterInstance, checks: list[AssetCheckKey]) -> list[AssetCheckEvaluation]:
    """The UI hides a result that is older than its asset's newest materialization, even a failure."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(checks).values()
    return [
        AssetCheckEvaluation(
            found.asset_key, found.check_name, found.passed, found.metadata, severity=found.severity
        )
        for record in records
        if (found := record.evaluation)
    ]


def status_tick(project: Project, context: SensorEvaluationContext, graph: Graph) -> SensorResult:
    shown, instance, repository = (
        Shown.model_validate_json(context.cursor or "{}"),
        context.instance,
        context.repository_def,
    )
    checks = {
        f"{check.asset_key.to_user_string()}:{check.check_name}": check
        for check in _checks(project, graph, repository)
    }
    results = {name: digest(repr(check.metadata))[:8] for name, check in checks.items()}
    events: list[AssetCheckEvaluation | AssetMaterialization] = [
        check for name, check in checks.items() if shown.checks.get(name) != results[name]
    ]
    shown.checks = results
    keys = [AssetKey(model.key) for model in reversed(graph.tables) if model.day]
    keys += [AssetKey(["raw", *table]) for table in project.config.raw_tables]
    last = next(iter(last_updates(instance, 1)), None)
    is_current = last and last.dagster_run.is_success and not unfinished_updates(instance)
    if is_current and repository and not any(project.ledger.unloaded()) and not pending_jobs(project.ledger):
        keys = [key for key in keys if repository.asset_graph.has(key)]
        partitions = repository.asset_graph.get(keys[0]).partitions_def if keys else None
        days = list(partitions.get_partition_keys()) if partitions else []
        if (state := digest(days[:1], days[-1:], repr(keys))) != shown.marked:
            for key in keys:
                if len(events) >= _EVENTS_A_TICK:
                    break
                if quiet := _quiet_days(instance, key, days):
                    current = {check.asset_check_key: check for check in checks.values()}
                    its_checks = repository.asset_graph.get(key).check_keys
                    events += [*quiet, *_restated(instance, list(its_checks - current.keys()))]
                    events += [current[check] for check in its_checks & current.keys()]
            else:
                shown.marked = state
    return SensorResult(
        asset_events=events, skip_reason=f"Recorded {len(events):,} changes.", cursor=shown.model_dump_json()
    )
