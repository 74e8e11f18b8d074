"""The extractor on two real shards behind mongos, and on a replica set of three whose primary dies."""

import itertools

import pytest

from headrace_assets.extract import pages
from headrace_assets.lake.extracted import ExtractedPages
from support.mongodb import Cluster, until
from support.released import SECOND_RELEASE, released_command


def after_pages(monkeypatch, count, action):
    """Runs the action once, when so many pages have reached the lake."""
    add, calls = ExtractedPages.add, itertools.count()

    def adding(*page):
        if next(calls) == count:
            action()
        return add(*page)

    monkeypatch.setattr(ExtractedPages, "add", adding)


def test_two_uneven_shards_arrive_whole_and_a_released_snapshot_is_taken_again(
    make_shop, tmp_path, monkeypatch
):
    # Unsorted, a page would end inside the small shard's documents, far ahead of the large one's.
    monkeypatch.setattr(pages, "PAGE_BYTES", 20_000)
    with Cluster(tmp_path / "cluster", 1, 1) as cluster:
        shop, command = make_shop(cluster), cluster.admin.admin.command
        command("shardCollection", "shop_sg.items", key={"region": 1})
        command("split", "shop_sg.items", middle={"region": 1})
        for region in (0, 1):
            command("moveChunk", "shop_sg.items", find={"region": region}, to=f"shard{region}")
        ids = [*range(4000), *(f"text{number}" for number in range(1000))]
        shop.items.insert_many({"_id": key, "region": int(n % 5 == 0), "n": n} for n, key in enumerate(ids))

        (code := tmp_path / "code").mkdir()
        released_command(code, shop.sandbox, SECOND_RELEASE)("ingest")
        assert shop.work(on_schedule=True) == ["SNAPSHOT"]

        after_pages(monkeypatch, 2, lambda: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shop.extract()
        shop.assert_mirrored()
        assert len(shop.table()) == 5000
        assert shop.causes() == ["its snapshot through mongos may have skipped documents"]

        for key in range(10):  # Each moves to the other shard, in both directions.
            shop.items.update_one(
                {"_id": key, "region": int(key % 5 == 0)}, {"$set": {"region": int(key % 5 != 0)}}
            )
        shop.items.delete_one({"_id": 11})
        shop.assert_mirrored()


def test_the_primary_of_three_dies_during_a_snapshot(make_shop, tmp_path, small_pages, monkeypatch):
    with Cluster(tmp_path / "cluster", 3) as cluster:
        shop = make_shop(cluster)
        shop.items.insert_many({"_id": key, "n": 0} for key in range(500))

        def fail_over():
            shop.items.update_many({"_id": {"$lt": 5}}, {"$set": {"n": 1}})
            old = cluster.admin.primary
            cluster.processes[f"{old[0]}:{old[1]}"].kill()
            until(lambda: cluster.admin.primary not in (None, old))
            shop.items.delete_many({"_id": {"$in": [4, 400]}})

        after_pages(monkeypatch, 1, fail_over)
        shop.assert_mirrored()
        assert (len(shop.table()), shop.said) == (498, [])
