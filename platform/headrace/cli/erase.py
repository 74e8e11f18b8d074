"""`headrace erase`."""

from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, progress, say
from headrace.cli._running import exit_if_files_failed, update
from headrace.cli.export import then_exports
from headrace_assets import stages
from headrace_assets.erasure import Findings, find, remove
from headrace_assets.erasure.removing import blank_errors
from headrace_assets.erasure.served import clear_served
from headrace_assets.erasure.tables import purge, tables_holding
from headrace_assets.erasure.traces import Redactor, clear_project_files
from headrace_assets.lake.backlog import refresh_backlog
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger.sqlite import SqliteLedger
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.stores.scratch import remove_abandoned_scratch_files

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
        "These landing files could not be searched:": {
            f"{path}: {cause}" for path, cause in findings.unreadable_files.items()
        },
    }.items():
        if paths:
            say("\n  ".join([heading, *sorted(paths)]))


def _confirmed() -> bool:
    try:
        return typer.confirm("Erase for good?")
    except typer.Abort:  # No one is there to answer.
        return False


def _delete_report(project: Project) -> None:
    """It can quote rejected values."""
    if (report := project.root / "report.html").exists():
        report.unlink()
        say(f"Deleted {report}; `headrace report` writes it anew.")


def _clear_traces(project: Project, findings: Findings) -> None:
    from headrace.instance import open_instance
    from headrace.redaction import redact_history

    notify("Clearing logs and run history", passing=True)
    redactor = Redactor(findings.ids)
    clear_project_files(project.root, project.work_folder, redactor)
    with open_instance(project) as instance:
        redact_history(instance, redactor)
    remove_abandoned_scratch_files()
    blank_errors(project.ledger, findings)
    if isinstance(project.ledger, SqliteLedger):
        project.ledger.compact()


def _update_failure(project: Project) -> str | None:
    try:
        refresh_backlog(stages.scanner(project))
        update(project)
    except HeadraceError as error:
        return str(error)
    return None


@app.command()
def erase(
    user: Annotated[str, typer.Option(metavar="ID", help="The user's id.", show_default=False)],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    project: ProjectOption = None,
) -> None:
    """Remove a person and their linked visitors from everything that Headrace has stored, for good."""
    found = Project.find(project)
    # Runs may go on while the question waits; `remove` looks at the lake again.
    with progress("Searching"):
        findings = find(found, user)
    _show_what_goes(findings)
    if not (yes or _confirmed()):
        raise HeadraceError("nothing was erased; answer y, or pass --yes")
    with found.ledger.writer_lock(notify):
        with progress("Erasing"):
            _delete_report(found)
            # Also first, since after a kill the lake may no longer tell which visitors were theirs.
            _clear_traces(found, findings)
            remove(found, findings)
        _show_landing(findings)
        with then_exports(found) as failed_exports:
            failure = _update_failure(found)
        with progress("Erasing"):
            unserved = clear_served(found)
            purge(found.warehouse)
            _clear_traces(found, findings)
            holding = tables_holding(found.warehouse, found.config, findings.user)
    problems = [f"{failure}\nThe update failed. Mend that, and erase again."] * bool(failure)
    problems += unserved
    if failed_exports:
        problems.append(
            "An export failed, and may not have been sent the deletion. Mend that, and erase again."
        )
    if holding:
        problems.append("\n  ".join(["These tables still hold the user's id:", *holding]))
        problems.append(
            "Declare the field under its source's `person`, or change your own table; then erase again."
        )
    if problems:
        raise HeadraceError("\n".join(problems))
    say("Erased. No table holds the user's id.")
    exit_if_files_failed(found.ledger)
