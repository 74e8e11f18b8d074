"""A project with one live source, `items`, as the MongoDB and Postgres tests use it. It needs no dbt."""

import pytest

from headrace.doctor import examine
from headrace.extraction import take_changes
from headrace_assets import stages
from headrace_assets.extract import extracting, pages
from headrace_resources import notices
from headrace_resources.duckdb_sql import quote
from support.projects import Sandbox, load, only


@pytest.fixture
def small_pages(monkeypatch):
    """A page then holds about a hundred small records, and a snapshot reads the stream after each."""
    monkeypatch.setattr(pages, "PAGE_BYTES", 2500)
    monkeypatch.setattr(extracting, "CATCH_UP_SECONDS", 0)


class Mirror:
    def __init__(self, folder, items):
        self.sandbox, self.said = Sandbox(folder), []
        self.configure(items=items)

    def configure(self, **sources):
        self.sources = sources
        self.sandbox.configure(sources=only() | sources)
        self.project = self.sandbox.project

    @property
    def extractor(self):
        return stages.extractors(self.project)[0]

    def work(self, on_schedule=False):
        due = extracting.survey(stages.extractors(self.project), on_schedule=on_schedule)
        return [work.name for work in due.values()]

    def _listening(self):
        return notices.listening(lambda level, text: level > notices.SUMMARY and self.said.append(text))

    def extract(self):
        with self._listening():
            return self.extractor.extract()

    def take_changes(self):
        """What `headrace ingest` does. Returns the problems for which it exits with 1."""
        with self._listening():
            return take_changes(self.project, recorded=False)

    def causes(self):
        """Why new snapshots were taken since the last call."""
        said, self.said = self.said, []
        return [text.partition(": ")[2].partition(". Taking a new snapshot")[0] for text in said]

    def rows(self, columns, source="items"):
        """What the staging model would select: each key's last version, unless that is a deletion."""
        load(self.project)
        settings = self.project.config.sources[source]
        order = "_delivered_on desc, _path desc, _line desc"
        key = ", ".join(map(quote, settings.key))
        last = f"row_number() over (partition by {key} order by {order}) = 1"
        select = f"select {columns} from raw.{source}_sg qualify {last} and {settings.tombstone} is not true"
        return self.project.warehouse.query(f"{select} order by all").rows

    def table(self, column="n"):
        return dict(self.rows(f"id, {column}"))

    def standing_pages(self):
        return [job.path for job in self.project.ledger.between() if job.good]

    def doctor(self):
        return next(found.problems for found in examine(self.project) if found.part == "extract/items/sg")
