"""Checks of the places that every project has."""

import uuid
from collections.abc import Iterator

from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project


def landing(project: Project) -> Iterator[str]:
    if first := next(project.landing.list(), None):
        project.landing.stat(first.path)  # On S3, reading takes another permission than listing.
    inbox, lake = (project.location(place) for place in (project.config.landing, project.config.lake))
    if f"{lake}/".startswith(f"{inbox.rstrip('/')}/"):
        yield f"the lake {lake} lies inside landing, where its files would look like deliveries; move it"


def _table_problems(url: str) -> Iterator[str]:
    from headrace_resources import aws
    from headrace_resources.ledger.dynamodb import TABLE

    with aws.explained(url):
        table = aws.client("dynamodb").describe_table(TableName=url.removeprefix("dynamodb://"))["Table"]
    fix = "create the table anew as platform/aws/stack.yaml does"
    if table["KeySchema"] != TABLE["KeySchema"]:
        yield f"{url} has other keys than shard and path; {fix}"
    indexes = {index["IndexName"]: index for index in table.get("LocalSecondaryIndexes", [])}
    for needed in TABLE["LocalSecondaryIndexes"]:
        found = indexes.get(needed["IndexName"], {})
        if any(found.get(key) != value for key, value in needed.items()):
            yield f"{url} lacks the local index {needed['IndexName']}; {fix}"


def ledger(project: Project) -> Iterator[str]:
    place = project.location(project.config.ledger)
    problems = list(_table_problems(place)) if place.startswith("dynamodb://") else []
    yield from problems
    if not problems:
        next(project.ledger.unloaded(), None)


def lake(project: Project) -> Iterator[str]:
    try:
        _ = project.ledger
    except HeadraceError:
        yield "it cannot be opened without the ledger; fix that first"
        return
    store, probe = project.lake, f"_doctor-{uuid.uuid4().hex}"
    with store.writing(probe) as file:
        file.touch()
    store.delete(probe)


def warehouse(project: Project) -> Iterator[str]:
    project.warehouse.query("select 1")
    yield from project.warehouse.problems()
