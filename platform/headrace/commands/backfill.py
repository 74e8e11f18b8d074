"""`headrace backfill`."""

from datetime import datetime
from typing import Annotated

import typer

from headrace.commands._common import ProjectOption
from headrace.commands._running import exit_if_files_failed, run_job
from headrace.run_configs import backfill_run_config
from headrace_resources.dbt.assembly import assemble
from headrace_resources.dbt.process import dbt_process
from headrace_resources.errors import UsageError
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def backfill(
    first: Annotated[datetime, typer.Option("--from", formats=["%Y-%m-%d"], metavar="DAY")],
    last: Annotated[datetime, typer.Option("--to", formats=["%Y-%m-%d"], metavar="DAY")],
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="ASSETS", help="Such as sessions, sessions+, raw/events/sg or tag:x."),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Recompute a range of days, both ends included."""
    if first > last:
        raise UsageError("--from is after --to; swap them")
    found = Project.find(project)
    with dbt_process(assemble(found)):
        run_job(found, "backfill", backfill_run_config(first.date(), last.date(), " ".join(select or ["*"])))
    exit_if_files_failed(found)
