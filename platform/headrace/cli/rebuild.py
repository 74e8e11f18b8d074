"""`headrace rebuild`."""

import typer

from headrace.cli._common import ProjectOption
from headrace.cli._running import run_job
from headrace.cli.export import exit_if_exports_failed, then_exports
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def rebuild(project: ProjectOption = None) -> None:
    """Build every table aside from the lake, test it, and swap it in."""
    with then_exports(found := Project.find(project)) as failed_exports:
        run_job(found, "rebuild", {})
    exit_if_exports_failed(failed_exports)
