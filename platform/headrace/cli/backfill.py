"""`headrace backfill`."""

from datetime import datetime
from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, SelectOption
from headrace.cli._running import exit_if_files_failed, running
from headrace.cli.export import exit_if_exports_failed, then_exports
from headrace.run_configs import BACKFILL_JOB
from headrace_assets import stages
from headrace_assets.models.graph import read_graph
from headrace_resources.dbt.process import dbt_process
from headrace_resources.errors import UsageError
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def backfill(
    first: Annotated[datetime, typer.Option("--from", formats=["%Y-%m-%d"], metavar="DAY")],
    last: Annotated[datetime, typer.Option("--to", formats=["%Y-%m-%d"], metavar="DAY")],
    select: SelectOption = None,
    project: ProjectOption = None,
) -> None:
    """Recompute a range of days, both ends included."""
    if first > last:
        raise UsageError("--from is after --to; swap them")
    found = Project.find(project)
    dbt = stages.dbt_project(found)
    with then_exports(found, only_built=True) as failed_exports, dbt_process(dbt), running():
        from headrace.execution import execute
        from headrace.jobs import pipeline_definitions
        from headrace.selection import selected_keys

        definitions = pipeline_definitions(found, graph := read_graph(dbt))
        assets = {("raw", *table) for table in found.config.raw_tables} | {
            model.key for model in graph.tables
        }
        if select and not (assets := assets & selected_keys(definitions, select)):
            raise UsageError("--select: a backfill recomputes raw assets and models; name some")
        bad_rows = execute(
            found, definitions, BACKFILL_JOB, {}, assets, f"{first.date()}:{last.date()}", last.date()
        )
    exit_if_files_failed(found.ledger, bad_rows)
    exit_if_exports_failed(failed_exports)
