import shutil
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

from headrace_assets import stages
from headrace_assets.publish import parquet_files, publications
from headrace_resources.errors import HeadraceError, UsageError, in_full
from headrace_resources.project import Project
from support.backups import PUBLISHED, WAREHOUSE, backup
from support.serving import Marts, items, killed
from support.serving_trials import reading_through_updates

OLD_DUCKDB = Path(__file__).parents[2] / ".tools/duckdb-1.1.3"
ALL = "from marts.items order by all"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parquet_files, "SMALL_ROWS", 10)


def files(marts):
    return {file.stat().st_ino: file for file in marts.root.glob("data/dev/serve*/shown/*/*/*.parquet")}


def is_due(marts):
    return stages.handover(marts.project).is_due(marts.progress())


@pytest.mark.parametrize("day", ["day", None])
def test_a_change_writes_only_its_rows(marts, day):
    marts.build("items", items(5000), day=day)
    marts.build("still", items(50))
    marts.settle()
    before = files(marts)
    marts.change("items", f"from ({items(6000, salt=1)}) where id % 500 = 0", delete="id in (1, 4999)")
    marts.settle()
    new = [str(file) for inode, file in files(marts).items() if inode not in before]
    with duckdb.connect() as connection:
        written = [connection.sql(f"select count(*) from '{file}'").fetchall()[0][0] for file in new]
    assert written == [12, 12]  # Ten replaced and two added; ten replaced and two deleted.
    assert marts.served(ALL) == marts.rows(ALL)
    assert not is_due(marts)


def test_many_changes_keep_the_files_few_and_the_rows_right(marts):
    marts.build("items", items(2000) + " union all select null, null, 'nobody', 1, ''", day="day")
    marts.settle()
    for wave in range(1, 25):
        marts.change("items", items(wave * 3, wave * 83 % 2100, wave), delete=f"id % 97 = {wave}")
        if wave % 5 == 0:
            marts.change("items", f"select null::bigint as id, null::date, 'nobody', {wave}, ''")
        marts.settle()
        assert marts.served(ALL) == marts.rows(ALL)
    publications = sorted(marts.root.glob("data/dev/serve*/shown/*"))
    assert len(publications) == 20
    assert len(list(publications[0].glob("items/*"))) <= 6


def test_a_lost_log_or_an_edit_by_hand_is_mended(marts):
    marts.build("items", items(500))
    marts.settle()
    marts.change("items", items(1, salt=1))
    marts.warehouse.execute(["delete from raw._changes_items"])
    marts.change("items", items(1, 7, salt=1))
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)
    marts.warehouse.execute(["delete from marts.items where id = 9"])
    marts.change("items", items(1, salt=2))
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)


def test_a_mart_that_fails_stays_as_it_was_and_the_others_go_on(marts):
    for name in ("items", "others"):
        marts.build(name, items(100))
    marts.settle()
    for name in ("items", "others"):
        marts.change(name, delete="id = 0")
    marts.other("broken", "view", "select error('the value ''x''') as a from raw._marks")
    with pytest.raises(HeadraceError, match=r"marts\.broken was not published") as error:
        marts.settle(failing=["items"])
    assert "the value" not in str(error.value) and "the value 'x'" in error.value.values
    counts = "select (select count(*) from marts.items), count(*) from marts.others"
    assert marts.served(counts) == [(100, 99)]
    del marts.nodes["model.headrace.broken"]
    marts.settle()
    assert marts.served(counts) == [(99, 99)]


def test_tables_views_and_types(tmp_path):
    marts = Marts(tmp_path / "it's [a] kind=odd*" / "project")
    marts.build("items", items(100))
    marts.other(
        "sums", "table", "select 9007199254740993::hugeint as big, [1::hugeint] as list, 1.10 as money"
    )
    marts.other("top", "view", "select max(id) as id from warehouse.marts.items", ["items"])
    marts.other("inner_view", "view", "select count(*) > -1 as known from raw._marks")
    marts.other("private", "table", "select 1 as one", publish=False)
    marts.settle()
    assert marts.served("from marts.sums") == marts.rows("from marts.sums")
    assert marts.served(ALL) == marts.rows(ALL)
    assert {file.parent.name for file in files(marts).values()} == {"items", "sums", "inner_view"}
    marts.change("items", items(1, 500))
    marts.warehouse.execute(["update marts.sums set big = 2"])
    del marts.nodes["model.headrace.inner_view"]
    marts.settle(built=["sums"])
    assert marts.served("select id, big from marts.top, marts.sums") == [(500, 2)]
    listed = marts.served("select view_name from duckdb_views() where not internal order by 1")
    assert listed == [("items",), ("sums",), ("top",)]


def test_an_open_connection_sees_a_change_of_columns(marts):
    marts.build("items", items(100))
    marts.settle()
    with duckdb.connect(marts.serve, read_only=True) as reader:
        assert reader.execute("select count(*) from marts.items").fetchall() == [(100,)]
        marts.build("items", f"select 1 as added, * from ({items(7)})")
        marts.settle()
        assert reader.execute("select sum(added) from marts.items").fetchall() == [(7,)]


def test_a_transaction_keeps_its_publication_while_that_is_listed(marts):
    marts.build("items", items(100))
    marts.settle()
    rows = "select count(*) from marts.items"
    with duckdb.connect(marts.serve, read_only=True) as reader:
        assert reader.execute(f"begin; {rows}").fetchall() == [(100,)]
        [first] = files(marts)[min(files(marts))].parent.glob("rows-*")
        for size in range(1, 6):
            marts.build("items", items(size))
            marts.settle()
            assert reader.execute(rows).fetchall() == [(100 if size < 5 else 5,)]
        # A query that has listed it can still open it.
        assert first.read_bytes().startswith(b"PAR1")


def test_a_kill_at_any_point_shows_the_old_or_the_new(marts):
    marts.build("items", items(200))
    marts.build("twin", items(200))
    marts.settle()
    both = "select (select count(*) from marts.items), count(*) from marts.twin"
    for wave in count(1):
        for name in ("items", "twin"):
            marts.change(name, items(1, 199 + wave))
        was_killed = killed(marts.settle, wave * 37)
        assert marts.served(both) in ([(199 + wave,) * 2], [(200 + wave,) * 2])
        marts.settle()
        assert marts.served(both) == [(200 + wave,) * 2]
        if not was_killed:
            break
    assert wave > 5


def test_what_was_deleted_or_moved_is_due_again(marts, tmp_path):
    marts.build("items", items(100))
    marts.settle()
    for remove in (marts.serve.unlink, lambda: shutil.rmtree(f"{marts.serve}.files")):
        remove()
        assert is_due(marts)
        marts.settle()
        assert marts.served(ALL) == marts.rows(ALL)
    marts.root = marts.root.rename(tmp_path / "moved")
    marts.warehouse = Project.find(marts.root).warehouse
    assert is_due(marts)
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)


def test_every_schema_but_the_inner_ones_is_published(marts):
    marts.build("items", items(3))
    marts.other("finance.items", "table", "select 7 as total")
    marts.other(
        "finance.both",
        "view",
        "from warehouse.finance.items, (select count(*) from marts.items)",
        ["items", "finance.items"],
    )
    marts.other("staging.hidden", "table", "select 1 as one")
    marts.settle()
    marts.change("items", items(1, 9))
    marts.settle()
    assert marts.served("from finance.both") == [(7, 4)]
    listed = marts.served("select schema_name, view_name from duckdb_views() where not internal order by all")
    assert listed == [("finance", "both"), ("finance", "items"), ("marts", "items")]
    assert {file.parent.name for file in files(marts).values()} == {"items", "finance-46-items"}


def test_a_mart_with_equal_rows_is_patched(marts):
    marts.build("items", "select range // 3 as id, 'same' as note from range(900)", is_unique=False)
    marts.settle()
    marts.change("items", "select 1 as id, 'same' as note from range(2)", delete="id = 2")
    marts.change("items", "select 5 as id, 'new' as note from range(4)")
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)
    assert len(list(min(marts.root.glob("data/dev/serve*/shown/*")).glob("items/rows-*"))) == 2


@pytest.mark.parametrize("part", [WAREHOUSE, PUBLISHED])
def test_readers_miss_nothing_after_a_restore(marts, part):
    marts.build("items", items(500))
    marts.settle()
    restore = backup(marts.root, part)
    marts.change("items", items(1, 1, salt=1))
    marts.settle()
    restore()
    assert is_due(marts)
    # In an older warehouse this gets the version number that the readers' publication has.
    marts.change("items", items(1, 2, salt=2))
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)
    assert not is_due(marts)


def test_a_restored_warehouse_is_not_published_until_it_has_caught_up(marts):
    marts.build("items", items(5))
    marts.settle()
    restore = backup(marts.root, WAREHOUSE)
    marts.change("items", delete="id = 0")
    marts.settle()
    restore()
    marts.warehouse.execute(["delete from raw._marks where name like 'done:%'"])
    marts.settle(failing=["items"])
    assert marts.served("select count(*) from marts.items") == [(4,)]


@pytest.mark.parametrize(("ahead", "is_seen_at_once"), [(600, False), (86400, True)])
def test_an_update_made_while_the_clock_was_ahead(marts, monkeypatch, ahead, is_seen_at_once):
    marts.build("items", items(5))
    marts.settle()
    marts.change("items", delete="id = 0")
    with monkeypatch.context() as patch:
        patch.setattr(
            publications, "time", SimpleNamespace(time=lambda: time.time() + ahead, sleep=time.sleep)
        )
        marts.settle()
    assert (marts.served(ALL) == marts.rows(ALL)) == is_seen_at_once
    assert is_due(marts)
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)
    assert not is_due(marts)


def test_an_erasure_clears_a_mart_that_is_held_back_without_publishing_it(marts):
    people = (
        "from (values (1, 'sg', 'ann'), (2, 'au', 'ann'), (3, 'sg', 'bob')) as given(id, country, user_id)"
    )
    marts.build("items", people)
    marts.build("orders", "from (values (1, 'Ann Street'), (2, 'Bob Street')) as given(id, address)")
    marts.settle()
    marts.change("items", "select 4 as id, 'sg', 'poison'", delete="id in (1, 3)")
    marts.change("orders", "select 2 as id, 'poison'", delete="id = 1")
    marts.list_as_erased("ann", ["sg"])
    marts.settle(failing=["items", "orders"])
    problems = stages.publisher(marts.project).publish(marts.progress(), anew=True)
    assert [in_full(problem) for problem in problems] == []
    assert marts.served(ALL) == [(2, "au", "ann"), (3, "sg", "bob")]
    assert marts.served("from marts.orders") == [(2, "Bob Street")]
    assert len(list(marts.root.glob("data/dev/serve*/*/*=*"))) == 1
    marts.settle()
    assert marts.served(ALL) == marts.rows(ALL)


def test_an_earlier_serve_path_is_named_until_it_is_deleted(marts):
    marts.build("items", items(1))
    for setting in ("first.duckdb", "second.duckdb"):
        marts.configure(serve=setting)
        marts.settle()
    assert stages.former_publications(marts.project) == [marts.root / "first.duckdb.files"]
    shutil.rmtree(marts.root / "first.duckdb.files")
    marts.configure(serve=None)
    assert stages.former_publications(marts.project) == [marts.root / "second.duckdb.files"]


def test_the_setting(marts):
    marts.configure(serve=None)
    marts.build("items", items(1))
    marts.settle()
    assert not marts.serve.exists()
    marts.configure(serve="shared.duckdb")
    marts.settle()
    with pytest.raises(UsageError, match="belongs to dev"):
        stages.handover(Project.find(marts.root, "prod")).is_due(marts.progress())
    marts.configure(serve="data/{env}/warehouse.duckdb")
    with pytest.raises(UsageError, match="the warehouse's own file"):
        marts.settle()


@pytest.mark.parametrize("library", [None, OLD_DUCKDB])
def test_a_reader_that_never_pauses_gets_no_wrong_answer(tmp_path, library):
    seen = reading_through_updates(tmp_path, updates=12, size=2000, library=library)
    assert seen["version"].startswith("1.") == bool(library)
    assert (seen["wrong"], seen["errors"], seen["last"]) == (0, 0, 12)
