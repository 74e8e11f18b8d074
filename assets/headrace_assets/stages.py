"""Hands each stage the parts of a project that it uses, and says which assets have work."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from headrace_assets.extract.feeds import feeds
from headrace_assets.lake.extracted import ExtractedPages
from headrace_assets.lake.ingest import Ingester
from headrace_assets.lake.scanning import Scanner
from headrace_assets.models.assembly import assemble
from headrace_assets.models.graph import Graph, Key
from headrace_assets.models.leftovers import leftovers
from headrace_assets.models.progress import Progress
from headrace_assets.raw.layout import tables_fed_by
from headrace_assets.raw.loading import Loader
from headrace_resources.dbt import DbtProject
from headrace_resources.ledger import Job
from headrace_resources.project import Project
from headrace_resources.warehouse import Warehouse

if TYPE_CHECKING:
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
    return assemble(
        project.config, project.root / "dbt", project.work_folder, warehouse, scratch=bool(scratch)
    )


def due_assets(project: Project, graph: Graph, pending: Iterable[Job], *, wait: bool = True) -> set[Key]:
    """What an update that ingests `pending` will touch. The run plans these, and does all that is due."""
    config, jobs, unloaded = project.config, list(pending), list(project.ledger.unloaded())
    tables = {table for job in jobs + unloaded for table in tables_fed_by(job, config)}
    with project.warehouse.session(wait=wait):
        if not loader(project).is_in_step():
            tables = set(config.raw_tables)
        progress = Progress(project.warehouse, graph, dbt_project(project).shared_fingerprint)
    sources, behind = {source for source, _ in tables}, progress.to_build()
    models: set[Key] = {model.key for model in graph.tables if model.id in behind or model.sources & sources}
    if graph.mistake:
        models = {graph.key_of(graph.mistake.file)}
    elif graph.tables and not models and (unloaded or leftovers(progress)):
        models = {
            graph.tables[0].key
        }  # Their step also loads and drops, and a run needs an asset to have it.
    lake: set[Key] = {("lake", job.source) for job in jobs if job.source in config.active_sources}
    return lake | {("raw", *table) for table in tables} | models
