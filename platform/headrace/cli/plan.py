"""`headrace plan`."""

from dataclasses import astuple

import typer
from rich.filesize import decimal

from headrace.cli._common import ProjectOption, progress, say
from headrace.cli._output import ReportFormat, print_rows
from headrace_assets.verification import planning
from headrace_resources.project import Project

app = typer.Typer()


def bytes_of_rebuilds(steps: list[planning.PlannedStep]) -> str:
    models = [step for step in steps if step.action == "rebuild" and not step.table.startswith("raw.")]
    unknown = sum(step.bytes is None for step in models)
    line = f"BigQuery will bill about {decimal(sum(step.bytes or 0 for step in models))} for the rebuilds"
    return line + (f", besides {unknown:,} that cannot be estimated." if unknown else ".")


@app.command()
def plan(format: ReportFormat = "table", project: ProjectOption = None) -> None:
    """Tell what the next run would read again, rebuild, patch and drop, and why. It changes nothing."""
    found = Project.find(project).read_only()
    with progress("Planning"):
        steps = planning.plan(found)
    is_billed = found.warehouse.kind == "bigquery"
    columns = ["table", "action", "reason", *["bytes"] * is_billed]
    if steps or format == "json":
        print_rows(columns, [astuple(step)[: len(columns)] for step in steps], format)
    else:
        say("The next run has nothing to do.")
    if steps and is_billed and format != "json":
        say(f"\n{bytes_of_rebuilds(steps)}")
