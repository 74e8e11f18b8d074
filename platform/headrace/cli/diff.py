"""`headrace diff`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from headrace.cli._common import ProjectOption, progress, say, warn
from headrace.cli._output import ReportFormat, markdown_text, print_rows
from headrace.cli.plan import bytes_of_rebuilds
from headrace_assets.verification import diffing, planning
from headrace_assets.verification.table_diffs import TableDiff
from headrace_resources.project import Project

app = typer.Typer()


def _sections(tables: list[TableDiff]) -> list[tuple[list[str], list[list[Any]]]]:
    counts = [
        [
            found.table,
            found.added,
            found.removed,
            found.changed,
            ", ".join(f"{name} {rows:,}" for name, rows in found.columns.items()),
        ]
        for found in tables
    ]
    totals = [
        [found.table, name, sums["before"], sums["after"]]
        for found in tables
        for name, sums in found.totals.items()
        if sums["before"] != sums["after"]
    ]
    rows = [[found.table, row["before"], row["after"]] for found in tables for row in found.rows]
    return [
        (["table", "added", "removed", "changed", "changed by column"], counts),
        (["table", "total of", "before", "after"], totals),
        (["table", "row before", "row after"], rows),
    ]


def _print(found: diffing.Diff, format: str, with_rows: bool) -> None:
    if format == "json":
        columns = ["table", "key", "added", "removed", "changed", "columns", "totals", *["rows"] * with_rows]
        print_rows(columns, [[asdict(table)[name] for name in columns] for table in found.tables], format)
        return
    for columns, rows in _sections(found.tables):
        if rows:
            print_rows(columns, rows, format)
            say()
    if not found.tables:
        say("No table that could be built differs." if found.failures else "No table would change.")
    if format == "markdown" and found.failures:
        say("\n".join(["\nThese fail:\n", *(f"- {markdown_text(failure)}" for failure in found.failures)]))


@app.command()
def diff(
    rows: Annotated[
        bool, typer.Option("--rows", help="Also show a few rows of each table that differs.")
    ] = False,
    keep: Annotated[bool, typer.Option("--keep", help="Leave the changed tables, to be queried.")] = False,
    format: ReportFormat = "table",
    project: ProjectOption = None,
) -> None:
    """Tell how the tables would differ under this folder's settings and models. It changes none of them."""
    chosen = Project.find(project).read_only()
    with progress("Starting"):
        if chosen.warehouse.kind == "bigquery":
            estimate = bytes_of_rebuilds(planning.plan(chosen))
            warn(f"{estimate} Comparing also reads each changed table, before and after.")
        found = diffing.diff(chosen, with_rows=rows, keep=keep)
    if not rows:
        found.outcome.samples.clear()
    _print(found, format, rows)
    if found.kept_in:
        warn(f"The changed tables stay in {found.kept_in} until the next diff or erasure.")
    if found.failures:
        warn("\n".join(["Error:", *found.failures, found.outcome.warehouse_messages]).strip())
        raise typer.Exit(1)
