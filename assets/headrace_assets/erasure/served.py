"""Erases a person from the published marts and from exports' records, after the update and the exports."""

from headrace_assets import stages
from headrace_assets.exports.removed import forget_removed_exports
from headrace_resources.errors import in_full
from headrace_resources.notices import notify
from headrace_resources.project import Project


def clear_served(project: Project) -> list[str]:
    """Published files keep replaced rows, so all are written anew. Returns what failed."""
    for place in forget_removed_exports(project.exports, project.ledger, project.lake):
        notify(f"No export writes to {place} any more. If the person is there, delete them yourself.")
    problems = [
        f"{folder} holds marts that were published under an earlier `serve`. Delete it, and erase again."
        for folder in stages.former_publications(project)
    ]
    if publisher := stages.publisher(project):
        problems += map(in_full, publisher.publish(stages.progress(project), anew=True))
    return problems
