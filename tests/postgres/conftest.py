import itertools
from contextlib import closing

import pytest

from support.mirrors import Mirror
from support.mirrors import small_pages as small_pages
from support.postgres import Database, postgres

_NUMBERS = itertools.count()


@pytest.fixture(scope="session")
def port():
    with postgres(wal_level="logical", autovacuum="off") as port:
        yield port


class Shop(Mirror):
    """A database, and a project that mirrors its table `items`."""

    def __init__(self, database, folder):
        self.database, self.sql = database, database.sql
        super().__init__(folder, self.source())

    @staticmethod
    def source(table="items", postgres=None, **settings):
        live = {"url": "${SOURCE_DATABASE}", "table": table} | (postgres or {})
        columns = {"id": "integer", "n": "integer", "note": "text"}
        return {"postgres": live, "country": "sg", "key": "id", "columns": columns} | settings

    def make_items(self, rows=5):
        self.sql(
            "create table items (id int primary key, n int, note text)",
            f"insert into items select i, 0, 'note' from generate_series(1, {rows}) as i",
            "create publication headrace for table items",
        )

    def assert_mirrored(self, columns="id, n, note", table="items"):
        assert self.take_changes() == []
        assert sorted(self.rows(columns, table)) == sorted(self.sql(f"select {columns} from {table}"))


@pytest.fixture
def shop(port, tmp_path, monkeypatch):
    with closing(Database(port, f"shop{next(_NUMBERS)}")) as database:
        monkeypatch.setenv("SOURCE_DATABASE", database.url)
        yield Shop(database, tmp_path / "project")
