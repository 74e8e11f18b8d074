"""Checks a feed: that its collection or table can be read as configured, and then what its server needs."""

from collections.abc import Iterator

from headrace_assets.extract.extracting import open_reader
from headrace_assets.extract.feeds import Feed
from headrace_resources.config.live import MongoSettings, PostgresSettings
from headrace_resources.project import Project


def feed_problems(project: Project, feed: Feed) -> Iterator[str]:
    with open_reader(feed, project.ledger) as reader:
        found = reader.describe()
    if isinstance(feed.settings, MongoSettings):
        from headrace.doctor.mongodb import collection_problems

        yield from collection_problems(feed.settings)
    elif isinstance(feed.settings, PostgresSettings):
        from headrace.doctor.postgres import table_problems

        yield from table_problems(feed.settings, found.slot)
