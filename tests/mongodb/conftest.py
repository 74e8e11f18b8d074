import pytest

from support.mirrors import Mirror
from support.mirrors import small_pages as small_pages
from support.mongodb import Server

MONGODB = {"uri": "${MONGO_URI}", "database": "shop_{country}", "collection": "items", "countries": ["sg"]}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("mongodb")) as server:
        yield server


class Shop(Mirror):
    """A collection and a project that mirrors it."""

    def __init__(self, server, folder, **mongodb):
        for country in ("sg", "au"):
            server.admin.drop_database(f"shop_{country}")
        self.database = server.admin.shop_sg
        self.items = self.database.create_collection("items")
        columns = {"n": "integer", "price": "decimal", "note": "text"}
        super().__init__(folder, {"mongodb": MONGODB | mongodb, "columns": columns, "person": "id"})

    def assert_mirrored(self):
        self.extract()
        assert self.table() == {str(found["_id"]): found.get("n") for found in self.items.find({}, ["n"])}
        assert self.work() == []


@pytest.fixture
def make_shop(tmp_path, monkeypatch):
    def make(server, **mongodb):
        monkeypatch.setenv("MONGO_URI", server.uri)
        return Shop(server, tmp_path / "project", **mongodb)

    return make


@pytest.fixture
def shop(server, make_shop):
    return make_shop(server)
