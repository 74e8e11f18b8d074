"""The raw assets, one for each source and country, and the load that fills them."""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import timedelta

from dagster import (
    AssetCheckKey,
    AssetCheckSeverity,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetKey,
    AssetsDefinition,
    AssetSpec,
    BackfillPolicy,
    FreshnessPolicy,
    OpExecutionContext,
    PartitionsDefinition,
    multi_asset,
)

from headrace_assets.partitions import selected_days
from headrace_assets.recording import Recorder, Results, column_schema
from headrace_assets.resources import ProjectResource
from headrace_assets.taking_in import take_in
from headrace_resources.config import Config
from headrace_resources.dbt.transform import Days
from headrace_resources.drift import drift
from headrace_resources.intake.backlog import failing_jobs, refresh_backlog
from headrace_resources.ledger import Job
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.routing import UNDATED
from headrace_resources.warehouse.layout import raw_columns
from headrace_resources.warehouse.loading import Loaded, load

RawTable = tuple[str, str]

_CHECKS = {
    "files": "Fails while a file in landing has failed whole.",
    "rejects": "Warns if the files just loaded had bad rows. They are kept in raw.rejects.",
    "schema_drift": "Warns if the files just loaded have new fields or types.",
}


def raw_key(source: str, country: str) -> AssetKey:
    return AssetKey(["raw", source, country])


def freshness(config: Config, source: str = "") -> FreshnessPolicy | None:
    hours = config.alerts.stale_hours(source)
    return FreshnessPolicy.time_window(fail_window=timedelta(hours=hours)) if hours else None


def _feeds(job: Job, table: RawTable) -> bool:
    return job.source == table[0] and job.country in ("", table[1])


def _record(project: Project, loaded: Loaded, recorder: Recorder, selected: Collection[RawTable]) -> None:
    days: dict[RawTable, set[str]] = defaultdict(set, {table: set() for table in selected})
    for load_of_source in loaded.plan.sources:
        for file in load_of_source.withdrawn + load_of_source.added:
            for country in file.countries:
                days[file.source, country].add(file.day)
    failing = failing_jobs(project.ledger)
    looked_at = {(job.source, job.country) for job in loaded.jobs if job.unloaded}
    for table in project.config.raw_tables:
        (source, country), key = table, raw_key(*table)
        if table in days:
            added = [
                version
                for version in loaded.added
                if version.source == source and country in version.countries
            ]
            rejected = sum(version.rejected.get(country, 0) for version in added)
            figures = {
                "dagster/row_count": project.warehouse.count("raw", f"{source}_{country}"),
                "files_loaded": len(added),
                "rows_loaded": sum(version.rows.get(country, 0) for version in added),
                "rows_rejected": rejected,
            }
            recorder.materialized(key, days[table] - {UNDATED}, figures)
            rejects = [f"{rejected:,} rows were rejected; see raw.rejects"] if rejected else []
            recorder.checked(AssetCheckKey(key, "rejects"), rejects, AssetCheckSeverity.WARN)
            findings = drift(project, source, country, added)
            recorder.checked(AssetCheckKey(key, "schema_drift"), findings, AssetCheckSeverity.WARN)
            for finding in findings:
                notify(f"Drift in {source}/{country}: {finding}")
        if table in days or looked_at & {table, (source, "")}:
            errors = [f"{job.path}: {job.error}" for job in failing if _feeds(job, table)]
            recorder.checked(AssetCheckKey(key, "files"), errors, AssetCheckSeverity.ERROR)


def load_raw(
    project: Project,
    recorder: Recorder,
    selected: Collection[RawTable] = (),
    reload: Callable[[Job], bool] | None = None,
) -> Loaded:
    return load(project, reload, lambda loaded: _record(project, loaded, recorder, selected))


def reload_raw(
    context: OpExecutionContext,
    project: Project,
    recorder: Recorder,
    tables: Collection[RawTable],
    days: Days | None,
) -> Loaded:
    """Takes in what has landed for these tables and delivery days, and loads those days whole."""

    def is_selected(job: Job) -> bool:
        on_day = not days or job.day == UNDATED or days[0].isoformat() <= job.day <= days[1].isoformat()
        return on_day and any(_feeds(job, table) for table in tables)

    refresh_backlog(project)
    take_in(context, project, is_selected)
    # Only a materialization owes a result for tables that have no files.
    return load_raw(project, recorder, tables if context.has_assets_def else (), is_selected)


def build_raw_assets(config: Config, partitions: PartitionsDefinition) -> AssetsDefinition:
    specs = [
        AssetSpec(
            raw_key(source, country),
            description=f"{config.sources[source].description} From {country}, by delivery day.".strip(),
            group_name=f"raw_{source}",
            owners=[config.owners.raw],
            kinds={"parquet", config.warehouse.type},
            tags={"country": country, "source": source},
            partitions_def=partitions,
            freshness_policy=freshness(config, source),
            metadata=column_schema(raw_columns(source, config.sources[source]))
            | {"dagster/table_name": f"raw.{source}_{country}"},
            skippable=True,
        )
        for source, country in config.raw_tables
    ]

    @multi_asset(
        specs=specs,
        check_specs=[
            AssetCheckSpec(name, asset=spec.key, description=description)
            for spec in specs
            for name, description in _CHECKS.items()
        ],
        can_subset=True,
        backfill_policy=BackfillPolicy.single_run(),
    )
    def raw(context: AssetExecutionContext, project: ProjectResource) -> Results:
        op, days = context.op_execution_context, selected_days(context)
        recorder = Recorder(op, days)
        keys = recorder.selected_assets
        with project.opened(op) as opened:
            reload_raw(op, opened, recorder, [(key.path[1], key.path[2]) for key in keys], days)
        yield from recorder.results()

    return raw
