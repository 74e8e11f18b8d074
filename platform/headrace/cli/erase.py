"""`headrace erase`."""

from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, progress, say
from headrace.cli._running import exit_if_files_failed, update
from headrace_assets import stages
from headrace_assets.erasure import Findings, find, remove
from headrace_assets.lake.backlog import refresh_backlog
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import notify
from headrace_resources.project import Project

app = typer.Typer()


def _show_what_goes(findings: Findings) -> None:
    say(f"User {findings.user}; linked visitors: {', '.join(sorted(findings.visitors)) or 'none'}.")
    for source in sorted(findings.rows + findings.rejects):
        say(f"  {source}: {findings.rows[source]:,} rows, {findings.rejects[source]:,} rejects")
    if findings.superseded_files:
        say(f"  superseded lake files: {findings.superseded_files:,}")
    if not (findings.rows + findings.rejects or findings.superseded_files):
        say("  The lake holds no row of theirs. Any that land later will be left out.")
    for source, rows in sorted((+findings.kept).items()):
        say(
            f"{rows:,} rows of {source} hold this id in another field, and stay. If they are this "
            f"person's, declare the field and list it under sources.{source}.person."
        )


def _show_landing(findings: Findings) -> None:
    for heading, paths in {
        "These landing files still hold the person; delete or edit them:": findings.landing_files,
        "These landing files could not be searched:": findings.unreadable_files,
    }.items():
        if paths:
            say("\n  ".join([heading, *sorted(paths)]))


def _confirmed() -> bool:
    try:
        return typer.confirm("Erase for good?")
    except typer.Abort:  # No one is there to answer.
        return False


@app.command()
def erase(
    user: Annotated[str, typer.Option(metavar="ID", help="The user's id.", show_default=False)],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    project: ProjectOption = None,
) -> None:
    """Remove a person and their linked visitors from the lake and the warehouse, for good."""
    found = Project.find(project)
    # Runs may go on while the question waits; `remove` looks at the lake again.
    with progress("Searching"):
        findings = find(found, user)
    _show_what_goes(findings)
    if not (yes or _confirmed()):
        raise HeadraceError("nothing was erased; answer y, or pass --yes")
    with found.ledger.writer_lock(notify):
        with progress("Erasing"):
            remove(found, findings)
        _show_landing(findings)
        try:
            refresh_backlog(stages.scanner(found))
            update(found)
        except HeadraceError as error:
            raise HeadraceError(
                f"{error}\nThe lake is clean, but the warehouse may hold the person until a run succeeds."
            ) from None
    say("Erased from the lake and the warehouse.")
    exit_if_files_failed(found.ledger)
