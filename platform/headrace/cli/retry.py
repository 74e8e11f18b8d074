"""`headrace retry`."""

from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, say
from headrace_assets import stages
from headrace_assets.lake.backlog import failing_jobs
from headrace_assets.lake.retraction import find_job
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def retry(path: Annotated[str | None, typer.Argument()] = None, project: ProjectOption = None) -> None:
    """Queue failed files again: all of them, or one."""
    found = Project.find(project)
    scanner = stages.scanner(found)
    jobs = [find_job(scanner, path, found.root)] if path else failing_jobs(found.ledger)
    for job in jobs:
        after = scanner.retry(job) or job
        say(f"Queued {job.path}." if after.is_pending else f"Left {job.path} alone: it is not failing.")
    if not jobs:
        say("No file has failed.")
