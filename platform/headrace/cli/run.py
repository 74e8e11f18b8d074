"""`headrace run`."""

import time

import typer

from headrace.cli._common import ProjectOption, SelectOption, progress, say
from headrace.cli._running import exit_if_files_failed, extract, report_unmatched, update
from headrace.cli.export import exit_if_exports_failed, then_exports
from headrace_assets import stages
from headrace_assets.lake.backlog import refresh_backlog
from headrace_resources.notices import notify
from headrace_resources.project import Project

app = typer.Typer()


def run_project(project: Project, select: list[str] | None = None) -> None:
    started = time.monotonic()
    # The exports come after the lock is freed, so that a slow destination holds up no other run.
    with then_exports(project, only_built=bool(select)) as failed_exports, project.ledger.writer_lock(notify):
        is_extracted = extract(project, recorded=True)
        with progress("Starting"):
            scan = refresh_backlog(stages.scanner(project))
        report_unmatched(scan.unmatched)
        bad_rows = update(project, select)
    say(
        "Nothing new; every table is up to date."
        if bad_rows is None and is_extracted
        else f"Done in {time.monotonic() - started:.1f} s."
    )
    exit_if_files_failed(project.ledger, bad_rows)
    exit_if_exports_failed(failed_exports)
    if not is_extracted:
        raise typer.Exit(1)


@app.command()
def run(select: SelectOption = None, project: ProjectOption = None) -> None:
    """Take in all that is new or changed, and bring every table up to date."""
    run_project(Project.find(project), select)
