"""The request for an `update` run, for the dispatcher and the catch-up."""

from datetime import UTC, datetime

from dagster import AssetKey, Definitions, RunRecord, RunRequest

from headrace.run_configs import UPDATE_JOB, ingest_run_config
from headrace.sensors import pace
from headrace_assets import stages
from headrace_assets.models.graph import last_good_graph
from headrace_assets.raw.layout import tables_fed_by
from headrace_assets.steps import DUE, SCOPE
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Job
from headrace_resources.project import Project


def loaded_keys(pipeline: Definitions) -> set[AssetKey]:
    return {spec.key for assets in pipeline.assets or [] for spec in getattr(assets, "specs", [])}


def update_request(project: Project, loaded: set[AssetKey], pending: list[Job]) -> RunRequest | None:
    """A request for the assets that are due, or None. The `loaded` assets may be older than the project."""
    graph = last_good_graph(dbt := stages.dbt_project(project))
    try:
        due = stages.due_assets(project, dbt, graph, pending, wait=False)
    except HeadraceError:  # The run waits for the warehouse, or fails and says why.
        due = {("lake", job.source) for job in pending} | {model.key for model in graph.tables}
        due |= {("raw", *table) for job in pending for table in tables_fed_by(job, project.config)}
    if not (keys := sorted(loaded.intersection(map(AssetKey, due)))):
        return None
    has_days = any(key[0] == "raw" for key in due) or any(
        model.day and model.key in due for model in graph.tables
    )
    return RunRequest(
        job_name=UPDATE_JOB,
        asset_selection=keys,
        # A planned check that had nothing to look at would show as skipped, and hide its last result.
        asset_check_keys=[],
        partition_key=datetime.now(UTC).date().isoformat() if has_days else None,
        run_config=ingest_run_config([job.path for job in pending])
        if any(key.path[0] == "lake" for key in keys)
        else {},
        tags={SCOPE: DUE},
    )


def held_back(project: Project, last: RunRecord | None) -> str | None:
    """Why no update may start by itself now. If BigQuery is out of reach, the run fails and says so."""
    try:
        return pace.held_back(project, (last.start_time or 0) if last else 0)
    except HeadraceError:
        return None
