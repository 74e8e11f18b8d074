"""`headrace export`, and the exports that follow the commands that change tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, progress, say, warn
from headrace.cli._output import print_rows
from headrace.cli._running import running
from headrace.run_configs import EXPORT_JOB, export_run_config
from headrace_assets import stages
from headrace_assets.exports.offers import offered
from headrace_assets.exports.records import due_exports
from headrace_assets.models.graph import last_good_graph
from headrace_resources.config.base import suggestion
from headrace_resources.errors import HeadraceError, UsageError, in_full
from headrace_resources.project import Project

app = typer.Typer()


def _send(project: Project, names: list[str], **options: bool) -> None:
    from headrace.execution import execute
    from headrace.jobs import export_definitions

    with running():
        definitions = export_definitions(project, last_good_graph(stages.dbt_project(project)))
        keys = [("exports", name) for name in names]
        execute(project, definitions, EXPORT_JOB, export_run_config(names, **options), keys)


def _say_skipped(project: Project, names: list[str]) -> None:
    for name in names:
        if (environment := project.config.exports[name].environment) != project.environment:
            say(f"Skipped the export {name}, which belongs to {environment}; this is {project.environment}.")


@contextmanager
def then_exports(project: Project, *, only_built: bool = False) -> Iterator[list[HeadraceError]]:
    """Sends what is due after the block, also if a model has failed in it. The list gets what went wrong."""
    failures: list[HeadraceError] = []

    def send_due() -> None:
        _say_skipped(project, list(project.config.exports))
        names = due_exports(project.exports, project.ledger)
        if only_built:
            names = [name for name in names if project.exports[name].model in offered(project.ledger)]
        try:
            if names:
                _send(project, names)
        except HeadraceError as error:
            warn(f"Error: {in_full(error)}")
            failures.append(error)

    try:
        yield failures
    except HeadraceError:
        only_built = True
        send_due()
        raise
    send_due()


def exit_if_exports_failed(failures: list[HeadraceError]) -> None:
    if failures:
        raise typer.Exit(failures[0].exit_status)


def _show(project: Project, name: str, **options: bool) -> None:
    with progress("Comparing"):
        found = stages.exporter(project).send(name, dry_run=True, **options)
    say(f"Export {name} would write {found.upserts:,} rows and delete {found.deletes:,} in {found.place}.")
    for heading, sample in zip(
        ["To write, such as:", "To delete, such as:"], found.samples or (), strict=True
    ):
        if sample.rows:
            say(heading)
            print_rows(sample.columns, sample.rows, "table")
    if found.obstacle:
        warn(f"It would not be sent: {found.obstacle}.")


@app.command()
def export(
    name: Annotated[str | None, typer.Argument(help="One export; otherwise all.", show_default=False)] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show counts and samples, and send nothing.")
    ] = False,
    resync: Annotated[bool, typer.Option("--resync", help="Send every row again.")] = False,
    allow_deletes: Annotated[
        bool, typer.Option("--allow-deletes", help="Go on although over half of the rows are to be deleted.")
    ] = False,
    project: ProjectOption = None,
) -> None:
    """Send what has changed in the exports' models. `run` does so too."""
    found = Project.find(project)
    if not (configured := list(found.config.exports)):
        raise UsageError("headrace.yaml has no `exports`; add one")
    if name and name not in configured:
        raise UsageError(f"there is no export '{name}'; {suggestion(name, configured)}")
    _say_skipped(found, asked := [name] if name else configured)
    names = [each for each in asked if each in found.exports]
    if allow_deletes and len(names) > 1:
        raise UsageError("--allow-deletes is for one export; name it")
    if dry_run:
        for each in names:
            _show(found, each, resync=resync, allow_deletes=allow_deletes)
    elif names:
        _send(found, names, resync=resync, allow_deletes=allow_deletes)
