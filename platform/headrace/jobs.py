"""The assets, and the jobs that select from them. Every trigger runs these."""

from dagster import (
    AssetSelection,
    DailyPartitionsDefinition,
    Definitions,
    define_asset_job,
    in_process_executor,
    job,
)

from headrace.ingest_job import ingest_definitions, resources
from headrace.run_configs import BACKFILL_JOB, EXPORT_JOB, EXTRACT_JOB, UPDATE_JOB
from headrace_assets.exports.assets import build_export_assets
from headrace_assets.extract.assets import build_extract_assets
from headrace_assets.lake.assets import build_lake_assets
from headrace_assets.models.assets import build_model_assets
from headrace_assets.models.graph import Graph
from headrace_assets.raw.assets import build_raw_assets
from headrace_assets.raw.days import first_day
from headrace_assets.verification.assets import compare, rebuild_aside
from headrace_resources.project import Project


@job(
    executor_def=in_process_executor,
    description="Compares the warehouse with a rebuild from the lake, or checks a sample of days.",
)
def verify() -> None:
    compare()


@job(
    executor_def=in_process_executor,
    description="Builds everything aside from the lake, tests it, and swaps it in.",
)
def rebuild() -> None:
    rebuild_aside()


def extract_definitions(project: Project) -> Definitions:
    """Extraction has its own job, because in `update` a server that is down would delay every table."""
    if not (assets := build_extract_assets(project.config)):
        return Definitions()
    description = "The databases' changes to Parquet in the lake. An update follows."
    extract = define_asset_job(EXTRACT_JOB, assets, description=description, executor_def=in_process_executor)
    return Definitions(assets=assets, jobs=[extract], resources=resources(project))


def export_definitions(project: Project, graph: Graph) -> Definitions:
    """Exports have their own job. In `update`, Dagster would skip them after an idle or failed model."""
    exports = build_export_assets(project.exports, graph, project.config.owners.models)
    export = define_asset_job(
        EXPORT_JOB,
        AssetSelection.assets(*exports),
        description="Sends each export what has changed in its model.",
        executor_def=in_process_executor,
    )
    return Definitions(assets=exports, jobs=[export] if exports else [], resources=resources(project))


def pipeline_definitions(project: Project, graph: Graph) -> Definitions:
    # Today counts, and so does tomorrow, which has begun east of UTC.
    days = DailyPartitionsDefinition(start_date=first_day(project.ledger), end_offset=2)
    lake, tables = build_lake_assets(project.config), [build_raw_assets(project.config, days)]
    if graph.tables or graph.mistake:
        tables.append(build_model_assets(project.config, project.dbt_folder, graph, days))
    selections = {
        UPDATE_JOB: (
            [lake, *tables],
            "Takes in all that is new or changed, and brings every table up to date. "
            "*Materialize all* on this page is one run for any range of days, which it recomputes whole.",
        ),
        BACKFILL_JOB: (tables, "Recomputes a range of days whole, in one run."),
    }
    jobs = [
        # Steps take turns at the warehouse anyway, so a process for each would only add start-up.
        define_asset_job(
            name, AssetSelection.assets(*assets), description=text, executor_def=in_process_executor
        )
        for name, (assets, text) in selections.items()
    ]
    ingest, extract = ingest_definitions(project, lake), extract_definitions(project)
    exports = export_definitions(project, graph)
    return Definitions(
        assets=[*(extract.assets or []), lake, *tables, *(exports.assets or [])],
        jobs=[*jobs, *(extract.jobs or []), *(ingest.jobs or []), *(exports.jobs or []), verify, rebuild],
        resources=ingest.resources,
    )
