"""What the commands that change data share: running a job, and telling how landing stands."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer

from headrace.cli._common import progress, say, warn
from headrace.extraction import take_changes
from headrace.run_configs import UPDATE_JOB, RunConfig, ingest_run_config
from headrace_assets import stages
from headrace_assets.extract.feeds import feeds
from headrace_assets.extract.slots import unused_slots
from headrace_assets.lake.backlog import failing_jobs, pending_jobs
from headrace_assets.models.graph import Graph, Key, last_good_graph
from headrace_assets.raw.layout import tables_fed_by
from headrace_resources import notices
from headrace_resources.dbt import DbtProject
from headrace_resources.dbt.process import dbt_process
from headrace_resources.errors import with_values
from headrace_resources.ledger import Ledger
from headrace_resources.project import Project


@contextmanager
def running() -> Iterator[None]:
    """Shows progress, and afterwards what each finished step had to say."""
    said: list[tuple[int, str]] = []
    try:
        with progress("Starting"), notices.listening(lambda *notice: said.append(notice)):
            yield
    finally:
        for level, message in said:
            if level == notices.SUMMARY:
                say(message)


def run_job(project: Project, job: str, run_config: RunConfig) -> None:
    """For the jobs that select no assets."""
    from headrace.execution import execute
    from headrace.jobs import pipeline_definitions

    with running():
        execute(project, pipeline_definitions(project, Graph()), job, run_config)


def _update(project: Project, dbt: DbtProject, graph: Graph, select: list[str]) -> list[str]:
    from headrace.execution import execute
    from headrace.jobs import pipeline_definitions
    from headrace_assets.steps import DUE, SELECTED

    definitions, pending = pipeline_definitions(project, graph), pending_jobs(project.ledger)
    if select:
        from headrace.selection import selected_keys

        wanted = selected_keys(definitions, select, with_upstream=True)
        fed: dict[str, set[Key]] = {
            job.path: {("raw", *table) for table in tables_fed_by(job, project.config)} for job in pending
        }
        has_raw = any(key[0] == "raw" for key in wanted)
        pending = [job for job in pending if wanted & (fed[job.path] if has_raw else {("lake", job.source)})]
    assets = stages.due_assets(project, dbt, graph, pending)
    if select:
        assets &= wanted
    config = ingest_run_config([job.path for job in pending] if select else None) if pending else {}
    return (
        execute(project, definitions, UPDATE_JOB, config, assets, SELECTED if select else DUE)
        if assets
        else []
    )


def update(project: Project, select: list[str] | None = None) -> list[str] | None:
    """Runs `update` on what the ledger has. None if nothing is due, else what is wrong with the rows."""
    dbt = stages.dbt_project(project)
    is_parsed = dbt.manifest.exists()
    if (
        is_parsed
        and not select
        and not pending_jobs(project.ledger)
        and not stages.due_assets(project, dbt, last_good_graph(dbt), [])
    ):
        return None
    # dbt starts up on one core while Dagster does on the other.
    with dbt_process(dbt), running():
        # The first parse takes seconds, so the files load meanwhile, in a run of their own.
        problems = [] if is_parsed or select else _update(project, dbt, Graph(), [])
        return problems + _update(project, dbt, last_good_graph(dbt), select or [])


def extract(project: Project, *, recorded: bool) -> bool:
    """Takes in the databases' changes. False if a collection or table is not mirrored exactly."""
    problems = []
    if live := feeds(project.config):
        with running():
            problems = take_changes(project, recorded=recorded)
    if problems:
        warn(notices.listing("Sources that may differ from their databases", problems))
    for advice in unused_slots(live, project.ledger).values():
        warn(advice)
    return not problems


def report_unmatched(paths: list[str]) -> None:
    if paths:
        say(notices.listing("Files that match no source", paths))


def exit_if_files_failed(ledger: Ledger, bad_rows: list[str] | None = None) -> None:
    failing = [with_values(f"{job.path}: {job.error}", job.error_values) for job in failing_jobs(ledger)]
    if bad_rows:
        warn(
            notices.listing(
                "Files whose bad rows need attention; see raw.rejects", list(dict.fromkeys(bad_rows))
            )
        )
    if failing:
        warn(notices.listing("Failed files, whose last good version stays", failing))
    if bad_rows or failing:
        raise typer.Exit(1)
