"""`headrace report`."""

from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, progress, say
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def report(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", dir_okay=False, help="By default, report.html in the project."
        ),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=3650, help="How many days to show.")] = 30,
    project: ProjectOption = None,
) -> None:
    """Write the report as one HTML file."""
    found = Project.find(project)
    with progress("Starting"):
        from headrace.report.page import gather, render

        page = render(found.environment, *gather(found, days), days)
    file = output or found.root / "report.html"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(page, encoding="utf-8")
    say(f"Wrote {file}")
