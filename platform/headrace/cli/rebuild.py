"""`headrace rebuild`."""

import typer

from headrace.cli._common import ProjectOption
from headrace.cli._running import run_job
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def rebuild(project: ProjectOption = None) -> None:
    """Build every table aside from the lake, test it, and swap it in."""
    run_job(Project.find(project), "rebuild", {})
