"""Compares the warehouse with a rebuild, and works out why a table differs."""

from collections.abc import Iterator
from dataclasses import replace

from headrace_assets import stages
from headrace_assets.models.graph import Graph, read_graph
from headrace_assets.models.leftovers import leftovers
from headrace_assets.models.outcome import Transformed
from headrace_assets.models.progress import Progress
from headrace_assets.raw.layout import tables_fed_by
from headrace_assets.raw.marks import RAW_TABLES
from headrace_assets.verification.clock_columns import columns_on_the_clock
from headrace_assets.verification.differences import Cause, Difference
from headrace_assets.verification.rebuilding import built_aside
from headrace_assets.verification.sampling import recomputed
from headrace_resources.dbt import DbtProject
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.warehouse import Warehouse

_SAMPLE_ROWS = 5
# Each is a step and an offset. Together they part any key from those around it.
_PARTS_OF_KEYS = [[2, 0], [3, 1]]


def _compared(
    warehouse: Warehouse, scratch: Warehouse, schema: str, table: str, without: list[str]
) -> Iterator[Difference]:
    notify(f"Comparing {(name := f'{schema}.{table}')}", passing=True)
    if (schema, table) not in warehouse.tables():
        yield Difference(name, "it is missing", Cause.DAMAGE)
    elif list(warehouse.columns(schema, table).items()) != list(scratch.columns(schema, table).items()):
        yield Difference(name, "its columns differ from a rebuild's", Cause.DAMAGE)
    elif len(without) == len(scratch.columns(schema, table)):
        notify(f"{name} was not compared, because the clock decides which rows it has.")
    else:
        count, sample = warehouse.differing_rows(scratch, schema, table, _SAMPLE_ROWS, without)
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


def _broken_scopes(dbt: DbtProject, graph: Graph, suspects: set[str]) -> set[str]:
    """On sound inputs, a model that keeps its scope gives the same rows for some keys alone as among all."""
    broken: set[str] = set()
    for part in _PARTS_OF_KEYS:
        broken.update(recomputed(dbt, graph, {id: {"every": part} for id in suspects - broken}))
    return broken


def _differences(warehouse: Warehouse, scratch: Warehouse, outcome: Transformed) -> list[Difference]:
    on_the_clock = columns_on_the_clock(outcome, scratch)
    tables: dict[tuple[str, str], list[str]] = {
        table: [] for table in sorted(scratch.tables()) if table[0] == "raw" and not table[1].startswith("_")
    }
    for model in (built.model for built in outcome.built if built.model.materialized == "exact"):
        tables[model.layer, model.table] = on_the_clock.get(model.id, [])
    return [
        found for table, without in tables.items() for found in _compared(warehouse, scratch, *table, without)
    ]


def verify(project: Project) -> list[Difference]:
    """Also tests each scope that the team's models declare as trusted, whether or not a table differs."""
    warehouse = project.warehouse
    with built_aside(project) as (scratch, outcome):
        graph, dbt = outcome.graph, stages.dbt_project(project)
        with warehouse.session(), scratch.session():
            progress = Progress(warehouse, read_graph(dbt), dbt.shared_fingerprint)
            differences = _differences(warehouse, scratch, outcome)
            left_over, pending = _left_over(progress, scratch), _pending(project, progress)
        differing = {found.table for found in differences}
        suspects = {
            model.id
            for model in graph.tables
            if model.is_trusted and (not model.is_built_in or model.label in differing - pending)
        }
        rebuilt = {built.model.id for built in outcome.built}
        broken = _broken_scopes(stages.dbt_project(project, scratch), graph, suspects & rebuilt)
        # The others do not follow from the lake, so they are tested where they are.
        broken |= _broken_scopes(
            dbt, graph, {id for id in suspects - rebuilt if graph.models[id].label not in pending}
        )
    faulty = {graph.models[id].label for id in broken}
    causes = {model.label: Cause.UNSTABLE for model in graph.tables if not model.is_built_in}
    causes |= {graph.models[id].label: Cause.INHERITED for id in graph.with_descendants(broken)}
    causes |= dict.fromkeys(pending, Cause.PENDING) | dict.fromkeys(faulty, Cause.SCOPE)
    differences += [
        Difference(label, "its next patch may be wrong", Cause.SCOPE) for label in sorted(faulty - differing)
    ]
    return left_over + [replace(found, cause=causes.get(found.table, found.cause)) for found in differences]
