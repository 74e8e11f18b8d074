"""`headrace query`."""

from typing import Annotated, Literal

import typer

from headrace.cli._common import ProjectOption, typed_text
from headrace.cli._output import print_rows
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def query(
    sql: str,
    format: Annotated[Literal["table", "csv", "json"], typer.Option()] = "table",
    project: ProjectOption = None,
) -> None:
    """Run a read-only SQL query."""
    found = Project.find(project).warehouse.query(typed_text(sql))
    print_rows(found.columns, found.rows, format)
