"""Compares the warehouse with a rebuild, and works out why a table differs."""

from collections.abc import Iterator
from dataclasses import replace

from headrace_assets import stages
from headrace_assets.models.graph import Graph
from headrace_assets.models.leftovers import leftovers
from headrace_assets.models.progress import Progress
from headrace_assets.raw.layout import tables_fed_by
from headrace_assets.raw.marks import RAW_TABLES
from headrace_assets.verification.differences import Cause, Difference
from headrace_assets.verification.rebuilding import built_aside, exact_tables
from headrace_assets.verification.sampling import recomputed
from headrace_resources.dbt import DbtProject
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.warehouse import Warehouse

_SAMPLE_ROWS = 5
# Each is a step and an offset. Together they part any key from those around it.
_PARTS_OF_KEYS = [[2, 0], [3, 1]]


def _compared(warehouse: Warehouse, scratch: Warehouse, schema: str, table: str) -> Iterator[Difference]:
    notify(f"Comparing {(name := f'{schema}.{table}')}", passing=True)
    if (schema, table) not in warehouse.tables():
        yield Difference(name, "it is missing", Cause.DAMAGE)
    elif list(warehouse.columns(schema, table).items()) != list(scratch.columns(schema, table).items()):
        yield Difference(name, "its columns differ from a rebuild's", Cause.DAMAGE)
    else:
        count, sample = warehouse.differing_rows(scratch, schema, table, _SAMPLE_ROWS)
        if count:
            yield Difference(name, f"{count:,} rows differ from a rebuild", Cause.DAMAGE, sample)


def _left_over(progress: Progress, scratch: Warehouse) -> list[Difference]:
    loaded = {("raw", table) for table in RAW_TABLES.read(progress.marks)}
    tables = leftovers(progress) | (loaded & progress.tables) - scratch.tables()
    return [
        Difference(".".join(table), "it is left over from a model or source that is gone", Cause.PENDING)
        for table in sorted(tables)
    ]


def _pending(project: Project, progress: Progress) -> set[str]:
    """The tables that the next update has work on."""
    config, unloaded = project.config, list(project.ledger.unloaded())
    is_in_step = stages.loader(project).is_in_step()
    raw = (
        {table for job in unloaded for table in tables_fed_by(job, config)}
        if is_in_step
        else config.raw_tables
    )
    sources, behind = {source for source, _ in raw}, progress.behind()
    return (
        {f"raw.{source}_{country}" for source, country in raw}
        | {model.label for model in progress.graph.tables if model.id in behind or model.sources & sources}
        | ({"raw.rejects"} if unloaded or not is_in_step else set())
    )


def _scope_causes(scratch_dbt: DbtProject, graph: Graph, tables: set[str]) -> dict[str, Cause]:
    """On sound inputs, a model that keeps its scope gives the same rows for some keys alone as among all."""
    suspects = {model.id for model in graph.tables if model.label in tables}
    faulty: set[str] = set()
    for part in _PARTS_OF_KEYS:
        faulty.update(recomputed(scratch_dbt, graph, {id: {"every": part} for id in suspects - faulty}))
    return {
        graph.models[id].label: Cause.SCOPE if id in faulty else Cause.INHERITED
        for id in graph.with_descendants(faulty)
    }


def verify(project: Project) -> list[Difference]:
    warehouse = project.warehouse
    with built_aside(project) as (scratch, outcome):
        shared_fingerprint = stages.dbt_project(project).shared_fingerprint
        with warehouse.session(), scratch.session():
            raw = sorted(
                table for table in scratch.tables() if table[0] == "raw" and not table[1].startswith("_")
            )
            differences = [
                found
                for table in [*raw, *exact_tables(outcome)]
                for found in _compared(warehouse, scratch, *table)
            ]
            progress = Progress(warehouse, outcome.graph, shared_fingerprint)
            left_over, pending = _left_over(progress, scratch), _pending(project, progress)
        unexplained = {found.table for found in differences} - pending
        causes = _scope_causes(stages.dbt_project(project, scratch), outcome.graph, unexplained)
    causes |= dict.fromkeys(pending, Cause.PENDING)
    return left_over + [replace(found, cause=causes.get(found.table, found.cause)) for found in differences]
