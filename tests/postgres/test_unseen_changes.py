"""Changes that the stream does not carry. Each takes a new snapshot and says why, or fails and says why."""

import shutil

import pytest

from headrace_assets.extract.feeds import CHECKPOINT

AWAY = "update items set n = 5 where id = 1"
STORAGE = "the storage of public.items has changed"
PUBLICATION = "the publication headrace has changed"
CASES = [
    (["truncate items", "insert into items values (7, 7), (1, 1)"], STORAGE),
    (["alter table items alter n type int using n + 100"], STORAGE),
    (["alter table items drop note", "alter table items add note text"], "the column note has changed"),
    (["alter table items add size int default 7"], "the column size was added with a value"),
    (
        ["alter table items rename note to remark", "alter table items rename size to note"],
        "the column note has changed",
    ),
    (
        [
            "drop table items",
            "create table items (id int primary key, n int, note text)",
            "insert into items values (1, 1), (2, 2)",
            "alter publication headrace add table items",
        ],
        "it was replaced, or is on another server",
    ),
    (
        ["alter publication headrace drop table items", AWAY, "alter publication headrace add table items"],
        PUBLICATION,
    ),
    (
        [
            "alter publication headrace set (publish = 'insert')",
            "delete from items where id = 2",
            "alter publication headrace set (publish = 'insert, update, delete')",
        ],
        PUBLICATION,
    ),
]


def test_what_changes_rows_with_no_message_takes_a_new_snapshot(shop):
    shop.make_items()
    shop.assert_mirrored()
    for statements, cause in CASES:
        shop.sql(*statements)
        assert shop.work(on_schedule=True) == ["SNAPSHOT"]
        shop.assert_mirrored("id, n, note::text")
        assert shop.causes() == [cause]


def test_a_renamed_enum_value_takes_a_snapshot_and_harmless_changes_do_not(shop):
    shop.make_items()
    shop.sql("create type mood as enum ('note')", "alter table items alter note type mood using note::mood")
    shop.assert_mirrored()
    shop.sql(
        "alter type mood add value 'other'",
        "alter table items add extra varchar(5)",
        "create index on items (n)",
        "create table others (id int primary key)",
        "alter publication headrace add table others",
        "vacuum freeze analyze",
    )
    assert shop.work() == []
    shop.sql("alter table items alter extra type varchar(9)", "update items set note = 'other' where id = 1")
    shop.assert_mirrored()
    assert shop.causes() == []
    shop.sql("alter type mood rename value 'other' to 'another'")
    shop.assert_mirrored()
    assert shop.causes() == ["the type of the column note has changed"]


def test_partitions_that_are_truncated_dropped_or_attached(shop):
    def partition(number):
        return f"for values from ({number}0) to ({number + 1}0)"

    shop.sql(
        "create table items (id int primary key, n int, note text) partition by range (id)",
        *(f"create table p{number} partition of items {partition(number)}" for number in range(3)),
        "insert into items select i, 0 from generate_series(0, 29) as i",
        "create publication headrace for table items with (publish_via_partition_root)",
    )
    shop.assert_mirrored()
    shop.sql(f"create table p3 partition of items {partition(3)}")
    assert shop.work() == []
    filled = ["create table p4 (like items including all)", "insert into p4 values (40)"]
    detached = ["alter table items detach partition p2", "delete from p2 where id = 20"]
    for statements, causes in [
        (["insert into items values (30)"], []),
        (["truncate p0"], ["the storage of public.p0 has changed"]),
        (["drop table p1"], ["the storage of public.p1 has changed"]),
        (
            [*detached, f"alter table items attach partition p2 {partition(2)}"],
            ["the storage of public.p2 has changed"],
        ),
        (
            [*filled, f"alter table items attach partition p4 {partition(4)}"],
            ["the partition public.p4 was added, and has rows"],
        ),
    ]:
        shop.sql(*statements)
        shop.assert_mirrored()
        assert shop.causes() == causes


@pytest.mark.parametrize(
    ("lose", "words"), [("drop_slots", "is gone"), ("lose_slots", "outgrew max_slot_wal_keep_size")]
)
def test_a_slot_that_is_lost_is_made_again_and_every_table_is_read_anew(shop, lose, words):
    shop.make_items()
    shop.sql("create table others (like items including all)", "alter publication headrace add table others")
    shop.configure(items=shop.source(), others=shop.source("others"))
    shop.assert_mirrored()
    shop.sql("delete from items where id = 1", "insert into others values (1)")
    getattr(shop.database, lose)()
    shop.assert_mirrored()
    shop.assert_mirrored(table="others")
    first, second = shop.causes()
    assert (words in first, "the slot is past" in second, len(shop.database.slots())) == (True, True, 1)


def test_a_publication_that_was_missing_for_a_while_does_not_jam_the_slot(shop):
    shop.make_items()
    shop.assert_mirrored()
    shop.sql("drop publication headrace", AWAY, "create publication headrace for table items")
    shop.assert_mirrored()
    assert shop.causes()[0] == PUBLICATION


@pytest.mark.parametrize(
    ("shift", "words"), [(-8, "the slot is past the last change"), (2**30, "the server has gone back")]
)
def test_a_ledger_behind_its_slot_or_ahead_of_its_server_takes_a_new_snapshot(shop, shift, words):
    shop.make_items()
    shop.assert_mirrored()
    note, ledger = CHECKPOINT.of("extract/items/sg"), shop.project.ledger
    note.write(ledger, note.read(ledger).model_copy(update={"at": note.read(ledger).at + shift}))
    shop.sql(AWAY)
    shop.assert_mirrored()
    assert words in shop.causes()[0]


def test_what_would_hide_rows_fails_and_keeps_the_rows(shop):
    shop.make_items()
    shop.assert_mirrored()
    filtered = "alter publication headrace set table items where (id > 2)"
    for breaking, mending, words in [
        (
            "alter table items enable row level security",
            "alter table items disable row level security",
            "row-level",
        ),
        (
            "alter table items rename to away",
            "alter table away rename to items",
            "there is no table or view items",
        ),
        (
            filtered,
            "alter publication headrace set table items",
            "not all changes of public.items are published",
        ),
    ]:
        shop.sql("update items set n = n + 1", breaking)
        assert words in shop.take_changes()[0]
        assert len(shop.table()) == 5
        shop.sql(mending)
        shop.assert_mirrored()


def test_a_whole_backup_that_is_put_back_catches_up(shop):
    """Each command is a process of its own, so that none has the ledger open while it is copied."""
    data, backup = shop.sandbox.root / "data", shop.sandbox.root / "backup"
    shop.make_items()
    shop.sandbox.cli("ingest")
    shutil.copytree(data, backup)
    shop.sql("delete from items where id = 1")
    shop.sandbox.cli("ingest")
    shutil.rmtree(data)
    backup.rename(data)
    shop.assert_mirrored()
    assert "as after a restored ledger" in shop.causes()[0]
