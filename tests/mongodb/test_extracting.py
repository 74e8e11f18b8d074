"""The extractor on a real replica set, as a user with only the `read` role."""

import itertools
import random
from decimal import Decimal

import pytest
from bson import Binary, DatetimeMS, Decimal128, ObjectId

from headrace_assets.extract import pages
from headrace_assets.extract.feeds import CHECKPOINT
from headrace_assets.extract.mongodb_reader import MongoReader
from headrace_assets.lake.extracted import ExtractedPages
from headrace_resources.errors import HeadraceError
from headrace_resources.mongodb import opened
from support.mongodb import PASSWORD, Server


def numbered(count, start=0):
    return [{"_id": number, "n": number} for number in range(start, start + count)]


def test_a_snapshot_once_and_then_only_changes(shop):
    shop.items.insert_many(numbered(300))
    assert (shop.work(), shop.extract(), shop.work()) == (["SNAPSHOT"], 300, [])
    shop.items.update_one({"_id": 1}, {"$set": {"n": -1}})
    shop.items.delete_many({"_id": {"$in": [2, 3]}})
    shop.items.insert_one({"_id": 3, "n": 33})
    assert (shop.work(), shop.extract(), shop.extract()) == (["CHANGES"], 3, 0)
    shop.assert_mirrored()
    assert shop.said == []


def test_a_quiet_collections_place_follows_the_servers_clock(shop, server):
    shop.extract()
    server.admin.other.things.insert_one({})
    with opened(server.uri, "shop_sg", "items") as collection:
        written = collection.now()
        assert shop.work() == []
        assert written <= CHECKPOINT.of("extract/items/sg").read(shop.project.ledger).at <= collection.now()


def test_values_and_documents_near_16_mb_arrive_and_a_bad_change_is_a_reject(shop):
    shop.items.insert_many(
        [{"_id": 1, "price": 19.99, "at": DatetimeMS(2**60)}, {"_id": 2, "note": "x" * 2**23}]
    )
    shop.extract()
    shop.items.update_one({"_id": 2}, {"$set": {"note": "y" * (2**24 - 100)}})
    shop.extract()
    shop.items.insert_one({"_id": 3, "n": "many"})
    shop.extract()
    assert shop.table("price") == {"1": Decimal("19.99"), "2": None}
    assert shop.table("length(note)")["2"] == 2**24 - 100
    assert (shop.sandbox.rows("select count(*) from raw.rejects"), shop.said) == ([(1,)], [])


def test_an_id_of_any_type_is_a_key_that_its_deletion_finds(shop):
    ids = [
        1,
        2**60,
        1.5,
        "text",
        "null",
        True,
        ObjectId(),
        DatetimeMS(5),
        Decimal128("2.50"),
        {"a": 1, "b": "x"},
    ]
    ids += [Binary(bytes(16), 4), b"bytes"]
    shop.items.insert_many({"_id": key, "id": "another field", "n": n} for n, key in enumerate(ids))
    shop.extract()
    assert sorted(shop.table().values()) == list(range(len(ids)))
    shop.items.delete_many({})
    shop.extract()
    assert shop.table() == {}


def test_a_killed_snapshot_of_mixed_ids_resumes_where_it_stopped(shop, small_pages, monkeypatch):
    ids = [*range(120), *(f"text{number}" for number in range(120)), *(ObjectId() for _ in range(120))]
    shop.items.insert_many({"_id": key, "n": 1} for key in ids)
    add, calls = ExtractedPages.add, itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(ExtractedPages, "add", lambda *page: add(*page) if next(calls) < 2 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shop.extract()
    taken = len(shop.table())
    last = list(shop.items.find().sort("_id"))[taken - 1]["_id"]
    assert last not in shop.project.ledger.note("extract/items/sg")
    shop.items.delete_one({"_id": last})
    assert len(ids) - taken < shop.extract() <= len(ids) - taken + pages.LANDMARKS
    shop.assert_mirrored()


@pytest.mark.parametrize("seed", range(2))
def test_writes_and_kills_between_any_two_steps_lose_nothing(shop, server, small_pages, monkeypatch, seed):
    chance, ledger = random.Random(seed), shop.project.ledger
    shop.items.insert_many(numbered(400))
    set_note, turns = ledger.set_note, iter(range(14))

    def write_and_perhaps_die(name, value):
        if next(turns, None) is not None:
            with server.admin.start_session() as session, session.start_transaction():
                for key in chance.sample(range(450), 8):
                    shop.items.delete_one({"_id": key}, session=session)
                    if chance.random() < 0.7:
                        shop.items.insert_one({"_id": key, "n": chance.randrange(99)}, session=session)
            shop.items.update_one({"_id": chance.randrange(400)}, {"$inc": {"n": 1}})
            if chance.random() < 0.3:
                raise ZeroDivisionError
        set_note(name, value)

    monkeypatch.setattr(ledger, "set_note", write_and_perhaps_die)
    kills = 0
    while shop.work():
        try:
            shop.extract()
        except ZeroDivisionError:
            kills += 1
    monkeypatch.setattr(ledger, "set_note", set_note)
    assert kills
    shop.assert_mirrored()


def test_a_missing_collection_keeps_its_rows_and_a_replaced_one_loses_what_is_gone(shop):
    shop.items.insert_many(numbered(5))
    shop.extract()
    shop.items.update_one({"_id": 1}, {"$set": {"n": 7}})
    shop.items.rename("away")
    with pytest.raises(HeadraceError, match=r"extract/items/sg: there is no collection shop_sg\.items"):
        shop.extract()
    assert (shop.work(), len(shop.table())) == (["BLOCKED"], 5)

    shop.database.away.delete_one({"_id": 0})
    shop.database.away.rename("items")  # The same collection, changed where no stream saw it.
    shop.assert_mirrored()
    shop.database.new.insert_many(numbered(2, start=4))
    shop.database.new.rename("items", dropTarget=True)
    shop.assert_mirrored()
    assert len(list(shop.project.lake.list("items/"))) == 1
    shop.items.drop()
    shop.database.create_collection("items")
    shop.assert_mirrored()
    assert [said.partition(": ")[2].partition(".")[0] for said in shop.said] == [
        "the collection went through a rename",
        *["it was replaced, or is on another server"] * 2,
    ]


def test_a_lost_oplog_and_another_server_are_healed_and_doctor_warns(shop, tmp_path, monkeypatch):
    shop.items.insert_many(numbered(5))
    shop.extract()
    with Server(tmp_path / "small", "--oplogSize", "1") as small:
        monkeypatch.setenv("MONGO_URI", small.uri)
        shop.items = small.admin.shop_sg.items
        shop.items.insert_many(numbered(3, start=3))
        shop.assert_mirrored()
        shop.items.delete_one({"_id": 3})
        small.overrun_oplog()
        shop.assert_mirrored()
        assert "another server" in shop.said[0]
        assert "the oplog no longer reaches back" in shop.said[1]
        assert "the oplog holds under 24 hours" in shop.doctor()[0]


@pytest.mark.parametrize("kind", ["standalone", "view"])
def test_what_has_no_stream_gets_whole_snapshots_on_a_schedule(server, make_shop, tmp_path, kind):
    def check(shop):
        shop.items.insert_many(numbered(3))
        assert (shop.extract(), shop.work(on_schedule=True), shop.work()) == (3, [], ["SNAPSHOT"])
        assert (shop.extract(), len(shop.table())) == (0, 3)
        shop.items.delete_one({"_id": 1})
        assert (shop.extract(), shop.table()) == (2, {"0": 0, "2": 2})
        shop.items.drop()
        with pytest.raises(HeadraceError, match="there is no collection"):
            shop.extract()

    if kind == "view":
        shop = make_shop(server, collection="seen")
        shop.database.create_collection("seen", viewOn="items")
        check(shop)
    else:
        with Server(tmp_path / "alone", standalone=True) as alone:
            check(make_shop(alone))


def test_two_extractors_do_not_overwrite_each_other(shop, small_pages, monkeypatch):
    shop.items.insert_many(numbered(300))
    snapshot_page = MongoReader._page_after

    def overtaken(*arguments):
        page = snapshot_page(*arguments)
        monkeypatch.setattr(MongoReader, "_page_after", snapshot_page)
        shop.items.update_many({"_id": {"$lt": 3}}, {"$set": {"n": -1}})
        shop.extract()
        return page

    monkeypatch.setattr(MongoReader, "_page_after", overtaken)
    shop.assert_mirrored()


@pytest.mark.parametrize(
    ("uri", "words"),
    [
        ("mongodb://root:root@{host}/", "give one that has only the `read` role"),
        ("mongodb://reader:{password}x@{host}/", "refuses the login"),
        ("mongodb://{host}/", "give a user with `read` on shop_sg"),
        ("mongodb://reader:{password}@127.0.0.1:9/?serverSelectionTimeoutMS=50", "cannot reach MongoDB"),
        ("mongodb://reader:1/{password}@{host}/", "percent-encoded"),
        ("mongodb://reader:{password}%zz@{host}/", "percent-encoded"),
    ],
)
def test_doctor_names_the_fault_and_never_the_password(shop, server, monkeypatch, uri, words):
    assert shop.doctor() == []
    monkeypatch.setenv("MONGO_URI", uri.format(host=server.host, password=PASSWORD))
    (problem,) = shop.doctor()
    assert words in problem
    assert PASSWORD not in problem
