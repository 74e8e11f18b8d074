"""Takes in MongoDB's changes for a command. With none, it imports no Dagster and records no run."""

from contextlib import suppress

from headrace.run_configs import EXTRACT_JOB
from headrace_assets import stages
from headrace_assets.extract.feeds import Health
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project


def take_changes(project: Project, *, recorded: bool) -> list[str]:
    """Returns what went wrong for each feed. The others are done all the same."""
    if not (extractors := stages.extractors(project)):
        return []
    from headrace_assets.extract.extracting import survey

    due, failure = list(survey(extractors, on_schedule=False)), []
    if due and recorded:
        from headrace.execution import execute
        from headrace.jobs import extract_definitions

        try:
            execute(project, extract_definitions(project), EXTRACT_JOB, {}, [found.feed.key for found in due])
        except HeadraceError as error:
            failure = [str(error)]
    else:
        for extractor in due:
            with suppress(HeadraceError):
                extractor.extract()
    errors = {found.feed.name: Health.of(project.ledger, found.feed).error for found in due}
    return [f"{name}: {error}" for name, error in errors.items() if error] or failure
