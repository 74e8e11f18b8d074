"""Hands each stage the parts of a project that it uses, and says which assets have work."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from headrace_assets.exports.after_build import Handover
from headrace_assets.extract.feeds import feeds
from headrace_assets.lake.extracted import ExtractedPages
from headrace_assets.lake.ingest import Ingester
from headrace_assets.lake.scanning import Scanner
from headrace_assets.models.assembly import assemble
from headrace_assets.models.graph import Graph, Key, Model, last_good_graph
from headrace_assets.models.leftovers import leftovers
from headrace_assets.models.progress import Progress
from headrace_assets.publish.former_places import former_folders
from headrace_assets.publish.publishing import Publisher
from headrace_assets.raw.layout import tables_fed_by
from headrace_assets.raw.loading import Loader
from headrace_resources.dbt import DbtProject
from headrace_resources.ledger import Job
from headrace_resources.project import Project
from headrace_resources.warehouse import Warehouse
from headrace_resources.warehouse.duckdb import DuckDBWarehouse

if TYPE_CHECKING:
    from headrace_assets.exports.exporting import Exporter
    from headrace_assets.extract.extracting import Extractor


def extractors(project: Project) -> list["Extractor"]:
    if not (found := feeds(project.config)):
        return []
    from headrace_assets.extract.extracting import Extractor  # pymongo is slow to import.

    pages = ExtractedPages(project.config, project.ledger, project.lake)
    return [Extractor(feed, project.ledger, pages) for feed in found]


def scanner(project: Project, settle_seconds: float = 0) -> Scanner:
    return Scanner(project.config, project.landing, project.ledger, settle_seconds)


def ingester(project: Project, run_id: str = "") -> Ingester:
    return Ingester(scanner(project), project.lake, run_id)


def loader(project: Project, scratch: Warehouse | None = None) -> Loader:
    return Loader(project.config, project.ledger, project.lake, scratch or project.warehouse)


def dbt_project(project: Project, scratch: Warehouse | None = None) -> DbtProject:
    warehouse = scratch or project.warehouse
    return assemble(project.config, project.dbt_folder, project.work_folder, warehouse, scratch=bool(scratch))


def progress(project: Project) -> Progress:
    dbt = dbt_project(project)
    return Progress(project.warehouse, last_good_graph(dbt), dbt.shared_fingerprint)


def _people_columns(project: Project, model: Model) -> set[str]:
    """The names under which a model may hold a person's id. `id` is one only in its own source's models."""
    return {"visitor_id", "person_id"} | {
        column
        for name, source in project.config.sources.items()
        for column in source.person
        if column != "id" or name in model.table
    }


def publisher(project: Project) -> Publisher | None:
    """None on BigQuery, whose readers block no one, and if `serve` is null."""
    if not (project.config.serve and isinstance(project.warehouse, DuckDBWarehouse)):
        return None
    return Publisher(
        project.warehouse,
        project.ledger,
        project.config.serve,
        project.location,
        project.environment,
        partial(_people_columns, project),
    )


def former_publications(project: Project) -> list[Path]:
    """The folders of published marts that are left from earlier values of `serve`."""
    current = publisher(project)
    return former_folders(project.ledger, current.path if current else None, project.location)


def handover(project: Project) -> Handover:
    return Handover(publisher(project), project.exports, project.ledger, project.warehouse)


def exporter(project: Project) -> "Exporter":
    from headrace_assets.exports.exporting import Exporter
    from headrace_resources.destinations.opening import open_destination

    return Exporter(
        project.exports,
        project.warehouse,
        project.ledger,
        project.lake,
        lambda: progress(project),
        lambda settings: open_destination(settings, project.root, project.store),
        partial(_people_columns, project),
    )


def due_assets(
    project: Project, dbt: DbtProject, graph: Graph, pending: Iterable[Job], *, wait: bool = True
) -> set[Key]:
    """What an update that ingests `pending` will touch. The run plans these, and does all that is due."""
    config, jobs, unloaded = project.config, list(pending), list(project.ledger.unloaded())
    tables = {table for job in jobs + unloaded for table in tables_fed_by(job, config)}
    with project.warehouse.session(wait=wait):
        if not loader(project).is_in_step():
            tables = set(config.raw_tables)
        progress = Progress(project.warehouse, graph, dbt.shared_fingerprint)
    sources, behind = {source for source, _ in tables}, progress.to_build()
    models: set[Key] = {model.key for model in graph.tables if model.id in behind or model.sources & sources}
    if graph.mistake:
        models = {graph.key_of(graph.mistake.file)}
    elif (
        graph.tables
        and not models
        and (unloaded or leftovers(progress) or handover(project).is_due(progress))
    ):
        # Their step also loads, drops and publishes, and a run needs an asset to have it.
        models = {graph.tables[0].key}
    lake: set[Key] = {("lake", job.source) for job in jobs if job.source in config.active_sources}
    return lake | {("raw", *table) for table in tables} | models
