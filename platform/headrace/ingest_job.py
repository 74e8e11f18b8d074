"""The `ingest` job. It is apart from the other jobs because workers load it, and must not import dbt."""

from dagster import AssetsDefinition, Definitions, define_asset_job, multiprocess_executor

from headrace.run_configs import INGEST_JOB
from headrace_assets.lake.assets import build_lake_assets
from headrace_assets.steps import HeadraceResource
from headrace_resources.project import Project


def resources(project: Project) -> dict[str, HeadraceResource]:
    return {"headrace": HeadraceResource(root=str(project.root), environment=project.environment)}


def ingest_definitions(project: Project, lake: AssetsDefinition | None = None) -> Definitions:
    lake = lake or build_lake_assets(project.config)
    ingest = define_asset_job(
        INGEST_JOB,
        [lake],
        description="Landing files to Parquet in the lake. It never opens the warehouse.",
        # In its own process, a step that is stopped inside DuckDB ends as an interruption, not a failure.
        executor_def=multiprocess_executor,
    )
    return Definitions(assets=[lake], jobs=[ingest], resources=resources(project))
