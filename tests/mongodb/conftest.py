import pytest

from headrace_assets import stages
from headrace_assets.extract.extracting import survey
from headrace_resources import notices
from support.mongodb import Server
from support.projects import Sandbox, load

MONGODB = {"uri": "${MONGO_URI}", "database": "shop_{country}", "collection": "items", "countries": ["sg"]}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("mongodb")) as server:
        yield server


class Shop:
    """A collection and a project that mirrors it, without dbt: test_commands.py has that."""

    def __init__(self, server, folder, **mongodb):
        for country in ("sg", "au"):
            server.admin.drop_database(f"shop_{country}")
        self.database = server.admin.shop_sg
        self.items, self.said = self.database.create_collection("items"), []
        off = dict.fromkeys(
            ["events", "transactions", "payment_events", "users", "profiles", "wallets"], False
        )
        items = {
            "mongodb": MONGODB | mongodb,
            "columns": {"n": "integer", "price": "decimal", "note": "text"},
        }
        self.sandbox = Sandbox(folder, sources=off | {"referrals": False, "items": items | {"person": "id"}})
        self.project = self.sandbox.project

    @property
    def extractor(self):
        return stages.extractors(self.project)[0]

    def work(self, on_schedule=False):
        return [work.name for work in survey([self.extractor], on_schedule=on_schedule).values()]

    def extract(self):
        with notices.listening(lambda level, text: level > notices.SUMMARY and self.said.append(text)):
            return self.extractor.extract()

    def table(self, column="n"):
        load(self.project)
        last = "row_number() over (partition by id order by _delivered_on desc, _path desc, _line desc) = 1"
        rows = self.project.warehouse.query(
            f"select id, {column}, mongodb_deleted from raw.items_sg qualify {last}"
        )
        return {key: value for key, value, deleted in rows.rows if not deleted}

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
