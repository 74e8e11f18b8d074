"""What once left a table unlike its collection with no word of it."""

import shutil

import pytest
from bson import Binary, ObjectId
from dagster import build_sensor_context
from pymongo.errors import OperationFailure

from headrace.alerts.incidents import Incidents
from headrace.alerts.lag import watch_lag
from headrace.extraction import merge_small_pages
from headrace_assets.extract.feeds import AUDIT
from headrace_resources import mongodb
from headrace_resources.errors import HeadraceError


def test_a_document_that_stops_fitting_is_reported_until_it_or_its_column_is_mended(shop):
    shop.items.insert_many({"_id": key, "n": key} for key in range(5))
    assert shop.take_changes() == []
    shop.items.update_many({"_id": {"$lt": 3}}, {"$set": {"n": "secret"}})
    [problem] = shop.take_changes()
    assert "records that do not fit the columns: 3" in problem
    assert "secret" not in problem
    assert shop.table()["0"] == 0
    assert "secret" in str(shop.sandbox.rows(problem.partition("see it with: ")[2]))
    assert (shop.work(), shop.take_changes()) == ([], [problem])
    assert problem in shop.sandbox.cli("ingest", status=1).stderr.replace("\n", "")
    watch_lag(shop.project, build_sensor_context(), incidents := Incidents())

    shop.items.update_one({"_id": 0}, {"$set": {"n": 10}})
    shop.items.delete_one({"_id": 1})
    assert "do not fit the columns: 1" in shop.take_changes()[0]
    shop.configure(items=shop.sources["items"] | {"columns": {"n": "text"}})
    assert shop.take_changes() == []
    assert shop.table() == {"0": "10", "2": "secret", "3": "3", "4": "4"}
    watch_lag(shop.project, build_sensor_context(), incidents)
    assert [alert.state for alert in incidents.unsent] == ["Failed", "Recovered"]


OBJECT_ID = ObjectId()


@pytest.mark.parametrize(("staying", "going"), [("1", 1), ("a", "a "), (OBJECT_ID, str(OBJECT_ID))])
def test_ids_that_read_alike_are_reported_and_deleting_one_keeps_the_other(shop, staying, going):
    shop.items.insert_one({"_id": staying, "n": 1})
    assert shop.take_changes() == []
    shop.items.insert_one({"_id": going, "n": 2})
    [problem] = shop.take_changes()
    assert "keys that stand for several ids" in problem
    shop.table()
    assert shop.sandbox.rows(f"select sum(n) from raw.items_sg {problem.partition('table, ')[2]}") == [(3,)]
    shop.items.delete_one({"_id": going})
    assert (shop.take_changes(), shop.table()) == ([], {str(staying): 1})

    shop.items.insert_one({"_id": going, "n": 3})  # It comes and goes between two runs.
    shop.items.delete_one({"_id": going})
    assert (shop.take_changes(), shop.table(), shop.work()) == ([], {str(staying): 1}, [])


def test_usual_ids_need_no_search_of_history(shop):
    ids = [ObjectId(), ObjectId(), 1, 22, Binary(bytes(16), 4), Binary(b"x" * 16, 4)]
    shop.items.insert_many({"_id": key} for key in ids)
    shop.extract()
    forms = AUDIT.of("extract/items/sg").read(shop.project.ledger).forms
    assert (len(forms), all(forms.values())) == (3, True)


def test_pages_that_the_lake_has_lost_are_read_again(shop):
    shop.items.insert_many({"_id": key, "n": 0} for key in range(3))
    shop.extract()
    pages, backup = shop.sandbox.root / "data/dev/lake/items", shop.sandbox.root / "backup"
    shutil.copytree(pages, backup)
    shop.items.delete_one({"_id": 1})
    shop.assert_mirrored()
    shutil.rmtree(pages)
    backup.rename(pages)
    assert shop.work() == ["SNAPSHOT"]
    shop.assert_mirrored()
    assert shop.causes() == ["the lake and the ledger differ in its pages, as after a restore"]


def test_a_checkpoint_that_is_older_than_the_pages_does_not_put_old_rows_last(shop):
    shop.items.insert_one({"_id": 1, "n": 0})
    shop.extract()
    older = shop.project.ledger.note("extract/items/sg")
    for n in range(1, 5):
        shop.items.update_one({}, {"$set": {"n": n}})
        shop.extract()
    shop.project.ledger.set_note("extract/items/sg", older)
    shop.items.update_one({}, {"$set": {"n": 9}})
    shop.assert_mirrored()


def test_small_pages_are_merged_and_the_table_stays(shop):
    shop.items.insert_many({"_id": key, "n": 0, "price": 19.99} for key in (1, 2, ObjectId()))
    shop.extract()
    for n in range(5):
        shop.items.update_one({"_id": 1}, {"$set": {"n": n + 1}})
        shop.extract()
    shop.items.delete_one({"_id": 2})
    shop.extract()
    before = shop.rows("id, n, price, _raw")
    assert (merge_small_pages(shop.project), len(shop.standing_pages())) == (6, 1)
    assert (shop.rows("id, n, price, _raw"), shop.work()) == (before, [])
    shop.items.update_one({"_id": 1}, {"$set": {"n": 0}})
    shop.assert_mirrored()


def test_documentdb_is_refused_by_its_host_name_before_any_connection(monkeypatch):
    monkeypatch.setattr(mongodb, "MongoClient", None)
    uri = "mongodb://shop.cluster-abc.us-east-1.docdb.amazonaws.com:27017/"
    with pytest.raises(HeadraceError, match="DocumentDB is not supported"), mongodb.opened(uri, "a", "b"):
        pass


def test_documentdb_is_refused_by_its_error_code_behind_a_tunnel(server):
    with (
        pytest.raises(HeadraceError, match="DocumentDB is not supported"),
        mongodb.opened(server.uri, "a", "b"),
    ):
        raise OperationFailure("Feature not supported: min", 303)
