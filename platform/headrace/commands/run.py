"""`headrace run`."""

import time

import typer

from headrace.commands._common import ProjectOption, progress, say
from headrace.commands._running import exit_if_files_failed, report_unmatched, run_job
from headrace.run_configs import ingest_run_config
from headrace_resources.dbt.assembly import assemble
from headrace_resources.dbt.process import dbt_process
from headrace_resources.dbt.transform import is_transform_due
from headrace_resources.intake.backlog import pending_jobs, refresh_backlog
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.warehouse.loading import is_load_due

app = typer.Typer()


def _has_work(project: Project) -> bool:
    if pending_jobs(project.ledger):
        return True
    with project.warehouse.session():
        return is_load_due(project) or is_transform_due(project)


def run_project(project: Project) -> None:
    started = time.monotonic()
    with project.ledger.writer_lock(notify):
        with progress("Starting"):
            scan = refresh_backlog(project)
        report_unmatched(scan.unmatched)
        if _has_work(project):
            # dbt starts up on one core while Dagster does on the other.
            with dbt_process(assemble(project)):
                run_job(project, "update", ingest_run_config(scan=False))
            say(f"Done in {time.monotonic() - started:.1f} s.")
        else:
            say("Nothing new; every table is up to date.")
    exit_if_files_failed(project)


@app.command()
def run(project: ProjectOption = None) -> None:
    """Take in all that is new or changed, and bring every table up to date."""
    run_project(Project.find(project))
