"""Takes in the databases' changes for a command. With none, it imports no Dagster and records no run."""

import time

from headrace.run_configs import EXTRACT_JOB
from headrace_assets import stages
from headrace_assets.extract.extracting import Extractor, blocked_feeds, survey
from headrace_assets.extract.feeds import AUDIT, Feed, feeds, health_of
from headrace_assets.extract.slots import move_slots_on
from headrace_assets.lake.extracted import ExtractedPages
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import show_values
from headrace_resources.project import Project


def _extract_in_a_run(project: Project, due: list[Feed]) -> list[str]:
    """Returns the run's own failure, if no feed's health explains it."""
    from headrace.execution import execute
    from headrace.jobs import extract_definitions

    try:
        execute(project, extract_definitions(project), EXTRACT_JOB, {}, [feed.key for feed in due])
    except HeadraceError as error:
        return [] if any(health_of(project.ledger, feed).error for feed in due) else [str(error)]
    return []


def _extract_here(due: list[Extractor]) -> None:
    as_of = time.time()
    for extractor in due:
        try:
            extractor.extract(as_of)
        except HeadraceError as error:  # The feed's health has the message.
            if error.values:
                show_values(error.values)


def take_changes(project: Project, *, recorded: bool) -> list[str]:
    """Returns what is wrong with each feed. The others are done all the same."""
    ledger, live, problems = project.ledger, feeds(project.config), []
    due = survey(stages.extractors(project), on_schedule=False)
    if due and recorded:
        problems += _extract_in_a_run(project, [extractor.feed for extractor in due])
    else:
        _extract_here(list(due))
    move_slots_on(live, ledger, blocked_feeds(due))
    for feed in live:
        error = health_of(ledger, feed).error
        audited = AUDIT.of(feed.name).read(ledger).problems
        problems += [f"{feed.name}: {problem}" for problem in ([error] if error else audited)]
    return problems


def merge_small_pages(project: Project) -> int:
    """Returns how many fewer pages there are."""
    pages = ExtractedPages(project.config, project.ledger, project.lake)
    return sum(pages.merge_small(feed) for feed in feeds(project.config))
