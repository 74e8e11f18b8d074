"""The asset graph, and materializing it as the UI does."""

import pytest
from dagster import AssetKey, Definitions, materialize
from headrace_assets.resources import ProjectResource

from headrace.definitions import build_definitions
from headrace.instance import open_instance
from headrace.scaffold import create_project
from support.projects import Sandbox, view

RAW, SESSIONS = AssetKey(["raw", "events", "sg"]), AssetKey(["marts", "sessions"])


def test_the_default_graph(tmp_path):
    definitions = build_definitions(create_project(tmp_path))
    Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    assets = [graph.get(key) for key in graph.materializable_asset_keys]
    raw = [asset for asset in assets if asset.key.path[0] == "raw"]
    assert len(raw) == 7 * 9 and all(asset.is_partitioned for asset in raw)
    assert all(asset.description and asset.kinds and asset.check_keys for asset in assets)
    assert {(asset in raw, *asset.owners) for asset in assets} == {
        (True, "team:engineering"),
        (False, "team:analytics"),
    }
    staged = graph.get(AssetKey(["staging", "stg_events"]))
    assert staged.parent_keys == {asset.key for asset in raw if asset.key.path[1] == "events"}
    assert staged.is_partitioned and graph.get(SESSIONS).is_partitioned
    assert not graph.get(AssetKey(["marts", "accounts"])).is_partitioned


@pytest.fixture
def shop(tmp_path):
    sandbox = Sandbox(tmp_path)
    sandbox.land("events/sg/2026-03-02/a.jsonl", view("a", "10:00"))
    sandbox.load()
    return sandbox


def test_materializing_a_raw_day_and_then_a_range_of_sessions(shop):
    project = shop.project
    assets, resources = build_definitions(project).assets, {"project": ProjectResource.of(project)}
    shop.land(
        "events/sg/2026-03-03/a.jsonl", view("b", "2026-03-03T10:00:00Z"), view("c", "2026-03-07T10:00:00Z")
    )
    shop.land("events/sg/2026-03-04/not_asked_for.jsonl", view("d", "10:00"))
    days = {
        "dagster/asset_partition_range_start": "2026-03-02",
        "dagster/asset_partition_range_end": "2026-03-04",
    }
    with open_instance(project) as instance:
        materialize(
            assets, instance=instance, resources=resources, selection=[RAW], partition_key="2026-03-03"
        )
        assert instance.get_materialized_partitions(RAW) == {"2026-03-03"}
        result = materialize(assets, instance=instance, resources=resources, selection=[SESSIONS], tags=days)
        assert [
            check.passed for check in result.get_asset_check_evaluations() if check.asset_key == SESSIONS
        ] == [True]
        # The range, and the day outside it that pending rows touched.
        assert instance.get_materialized_partitions(SESSIONS) == {f"2026-03-0{day}" for day in (2, 3, 4, 7)}
    assert shop.rows("select visitor_id from marts.sessions order by 1") == [("a",), ("b",), ("c",)]
