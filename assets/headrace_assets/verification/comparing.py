"""Builds the warehouse again from the lake, aside: to compare it, or to swap it in."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date

from headrace_assets import stages
from headrace_assets.models.graph import Graph, read_graph
from headrace_assets.models.leftovers import OWNS
from headrace_assets.models.outcome import Transformed
from headrace_assets.models.transform import transforming
from headrace_assets.raw import bookkeeping
from headrace_assets.raw.wanted import wanted_versions
from headrace_resources.dbt.process import dbt_process
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Version
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.warehouse import Table, Warehouse

_SAMPLE_ROWS = 5


@dataclass(frozen=True)
class Difference:
    table: str
    problem: str
    sample: Table = field(default_factory=lambda: Table([], []))

    def __str__(self) -> str:
        rows = [dict(zip(self.sample.columns, map(str, row), strict=True)) for row in self.sample.rows]
        return "\n".join([f"{self.table}: {self.problem}", *(f"  {row}" for row in rows)])


def _reproducible(graph: Graph) -> set[str]:
    """The exact models that follow from the lake alone."""
    models = graph.models.values()
    others = graph.with_descendants(m.id for m in models if None in m.sources or m.materialized == "snapshot")
    return {model.id for model in models if model.materialized == "exact"} - others


@contextmanager
def _built_aside(project: Project) -> Iterator[tuple[Warehouse, Transformed]]:
    with project.ledger.writer_lock(notify), project.warehouse.scratch() as scratch:
        with dbt_process(dbt := stages.dbt_project(project, scratch)):
            notify("Loading the lake into scratch space", passing=True)
            stages.loader(project, scratch).fill()
            with transforming(dbt, scratch, _reproducible(read_graph(dbt))) as outcome:
                pass
        if outcome.failures:
            raise HeadraceError(
                "\n".join(["the rebuild failed, and nothing was changed:", *outcome.failures])
            )
        yield scratch, outcome


def _exact_tables(outcome: Transformed) -> list[tuple[str, str]]:
    return [
        (built.model.layer, built.model.table)
        for built in outcome.built
        if built.model.materialized == "exact"
    ]


def _compared(warehouse: Warehouse, scratch: Warehouse, schema: str, table: str) -> Difference | None:
    name = f"{schema}.{table}"
    if (schema, table) not in warehouse.tables():
        return Difference(name, "it is missing")
    if list(warehouse.columns(schema, table).items()) != list(scratch.columns(schema, table).items()):
        return Difference(name, "its columns differ from a rebuild's")
    count, sample = warehouse.differing_rows(scratch, schema, table, _SAMPLE_ROWS)
    problem = f"{count:,} rows differ from a rebuild (_surplus is 1 for a row too many, -1 for a missing one)"
    return Difference(name, problem, sample) if count else None


def verify(project: Project) -> list[Difference]:
    with _built_aside(project) as (scratch, outcome), project.warehouse.session(), scratch.session():
        raw = sorted(
            table for table in scratch.tables() if table[0] == "raw" and not table[1].startswith("_")
        )
        differences = []
        for table in [*raw, *_exact_tables(outcome)]:
            notify(f"Comparing {'.'.join(table)}", passing=True)
            differences.append(_compared(project.warehouse, scratch, *table))
        return [difference for difference in differences if difference]


def rebuild(project: Project) -> Transformed:
    """Swaps in a rebuild that has passed its tests. Other models are left behind, for the next transform."""
    with _built_aside(project) as (scratch, outcome):
        notify("Swapping the rebuild in", passing=True)
        others = {
            f"done:{id}": "" for id, model in outcome.graph.models.items() if model.materialized != "exact"
        }
        # The next update must still know which tables to drop.
        old, new = bookkeeping.marks(project.warehouse), bookkeeping.marks(scratch)
        owned = {name: value for name, value in old.items() if name.startswith(OWNS) and name not in new}
        owned["tables"] = f"{new['tables']} {old.get('tables', '')}"
        scratch.execute(bookkeeping.setting_marks(scratch, others | owned))
        tables = {table for table in scratch.tables() if table[0] == "raw"} | set(_exact_tables(outcome))
        with project.warehouse.session(write=True):
            stages.loader(project).claim_warehouse()
            project.warehouse.adopt(scratch, tables)
    return outcome


def _raw_differences(project: Project, days: list[date]) -> Iterator[Difference]:
    """Compares the rows that raw holds of each file of these delivery days with the ledger's count."""
    warehouse, wanted_days = project.warehouse, {day.isoformat() for day in days}
    literals = ", ".join(f"date '{day}'" for day in days)
    for source in project.config.active_sources:
        jobs = list(project.ledger.of_source(source))
        versions: dict[str, Version | None] = wanted_versions(jobs, project.config).versions
        held = bookkeeping.held_files(warehouse, [job.path for job in jobs if job.day in wanted_days])
        # A file that has moved on since the load is the next load's business.
        settled = {path: v for path, file in held.items() if (v := versions[path]) and v.key == file.lake_key}
        for country in project.config.countries if settled else ():
            table = f"{source}_{country}"
            rows = f"{warehouse.relation('raw', table)} where _delivered_on in ({literals})"
            found = dict(warehouse.query(f"select _path, count(*) from {rows} group by _path").rows)
            for path, version in settled.items():
                if (has := found.get(path, 0)) != (due := version.rows.get(country, 0)):
                    yield Difference(
                        f"raw.{table}", f"it has {has:,} rows of {path}, and the lake has {due:,}"
                    )


def verify_sample(project: Project, day_count: int) -> list[Difference]:
    """Checks a random run of days: raw against the ledger, and each daily table against its inputs.

    Nothing is rebuilt, so the cost does not grow with history. The models must be up to date.
    """
    warehouse = project.warehouse
    with project.ledger.writer_lock(notify):
        with warehouse.session():
            known = sorted(
                {date.fromisoformat(file.day) for file in bookkeeping.held_files(warehouse).values()}
            )
            if not known:
                return []
            start = random.randrange(max(1, len(known) - day_count + 1))
            days = known[start : start + day_count]
            differences = list(_raw_differences(project, days))
        notify(f"Verifying {days[0]} to {days[-1]}.")
        graph = read_graph(dbt := stages.dbt_project(project))
        names = sorted(graph.models[id].selector for id in _reproducible(graph))
        variables = {"HEADRACE_DAYS": f"{days[0]}:{days[-1]}", "HEADRACE_CHECK_ONLY": "1"}
        with dbt_process(dbt) as process:
            return differences + [
                Difference(graph.models[result.node].label, result.message)
                for result in process.invoke(["run", "--select", *names], variables)
                if result.status == "error"
            ]
