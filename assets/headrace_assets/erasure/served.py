"""The way out's part of an erasure, once the update and the exports have run."""

from headrace_assets import stages
from headrace_assets.exports.exporting import forget_other_exports
from headrace_resources.notices import notify
from headrace_resources.project import Project


def clear_served(project: Project) -> list[str]:
    """Published files keep replaced rows, so all are written anew. Returns what failed."""
    for place in forget_other_exports(project.exports, project.ledger, project.lake):
        notify(f"No export writes to {place} any more. If the person is there, delete them yourself.")
    publisher = stages.publisher(project)
    return publisher.publish(stages.progress(project), anew=True) if publisher else []
