"""`headrace verify`."""

from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, say
from headrace.cli._running import run_job
from headrace.run_configs import verify_run_config
from headrace_assets.verification.differences import collecting
from headrace_resources.project import Project

app = typer.Typer()


def verify_project(project: Project, sample_days: int = 0) -> None:
    with collecting() as differences:
        try:
            run_job(project, "verify", verify_run_config(sample_days))
        finally:
            if shown := [str(found) for found in differences if found.sample.rows]:
                say(
                    "\n".join(
                        ["In these rows, _surplus is 1 for one too many and -1 for a missing one.", *shown]
                    )
                )
    what = "the sampled days follow from their inputs" if sample_days else "every table equals a full rebuild"
    say(f"Verified: {what}.")


@app.command()
def verify(
    days: Annotated[
        int, typer.Option(min=0, metavar="N", help="Check only N random days, with no rebuild.")
    ] = 0,
    project: ProjectOption = None,
) -> None:
    """Rebuild from the lake into scratch space, and compare."""
    verify_project(Project.find(project), days)
