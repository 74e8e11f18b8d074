"""`headrace retract`."""

import typer

from headrace.cli._common import ProjectOption, say
from headrace_assets import stages
from headrace_assets.lake import retraction
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def retract(path: str, project: ProjectOption = None) -> None:
    """Withdraw a file's rows until its content changes."""
    found = Project.find(project)
    ingester = stages.ingester(found)
    retraction.retract(ingester, job := retraction.find_job(ingester.scanner, path, found.root))
    say(f"Retracted {job.path}. The next run withdraws its rows.")
