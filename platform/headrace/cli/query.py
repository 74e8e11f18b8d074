"""`headrace query`."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from headrace.cli._common import ProjectOption, typed_text
from headrace.cli._output import print_rows
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project
from headrace_resources.warehouse import Table

app = typer.Typer()
_NOT_MARTS = {"", "main", "information_schema", "pg_catalog", "raw", "staging", "intermediate"}


def _reads_only_marts(sql: str) -> bool:
    """The catalog's own tables would answer in the published file too, but about that file."""
    import sqlglot

    with suppress(sqlglot.errors.SqlglotError):
        query = sqlglot.parse_one(sql, dialect="duckdb")
        own = {cte.alias.lower() for cte in query.find_all(sqlglot.exp.CTE)}
        tables = [
            table for table in query.find_all(sqlglot.exp.Table) if table.db or table.name.lower() not in own
        ]
        return bool(tables) and all(table.db.lower() not in _NOT_MARTS for table in tables)
    return False


def _answer(project: Project, sql: str) -> Table:
    """From the warehouse if it is free, since that also has what failed its tests."""
    warehouse, settings, serve = project.warehouse, project.config.warehouse, project.config.serve
    if settings.type == "duckdb" and serve and (published := Path(project.location(serve))).exists():
        from headrace_resources.warehouse.duckdb import DuckDBWarehouse

        with ExitStack() as stack:
            try:
                stack.enter_context(warehouse.session(wait=False))
            except HeadraceError:
                if _reads_only_marts(sql):
                    with suppress(HeadraceError):  # The warehouse may have a mart that is not published.
                        return DuckDBWarehouse(published, settings).query(sql)
            return warehouse.query(sql)
    return warehouse.query(sql)


@app.command()
def query(
    sql: str,
    format: Annotated[Literal["table", "csv", "json"], typer.Option()] = "table",
    project: ProjectOption = None,
) -> None:
    """Run a read-only SQL query. One that reads only marts does not wait for a run."""
    found = _answer(Project.find(project), typed_text(sql))
    print_rows(found.columns, found.rows, format)
