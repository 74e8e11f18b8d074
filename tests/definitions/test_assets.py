"""The asset graph, and materializing it as the UI does. Each test mends what it breaks."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import pytest
from dagster import (
    AssetCheckKey,
    AssetKey,
    DagsterInstance,
    Definitions,
    TableColumnDep,
    build_sensor_context,
)

from headrace.definitions import build_definitions
from headrace.instance import open_instance
from headrace.scaffold import create_project
from headrace.selection import selected_keys
from headrace_assets.steps import DUE, SCOPE
from headrace_resources.errors import UsageError
from support.projects import NO_ANALYTICS, Sandbox, only, view

RAW, SESSIONS = AssetKey(["raw", "events", "sg"]), AssetKey(["marts", "sessions"])
STAGED_EVENTS = {"staging/stg_event_repeats", "staging/stg_events"}
LEAF = "{{ config(tags=['growth']) }} select count(*) as visits from {{ ref('sessions') }}"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    sandbox = Sandbox(
        tmp_path_factory.mktemp("shop"), sources=only("events", "transactions"), marts=NO_ANALYTICS
    )
    sandbox.leaf = sandbox.root / "dbt/models/marts/visits.sql"
    sandbox.leaf.parent.mkdir(parents=True)
    sandbox.leaf.write_text(LEAF)
    sandbox.land("events/sg/2026-03-02/a.jsonl", view("a", "10:00"))
    sandbox.cli("run")
    return sandbox


@pytest.fixture
def instance(shop):
    with open_instance(shop.project) as instance:
        yield instance


def check(instance, asset, name):
    record = instance.get_latest_asset_check_evaluation_record(
        AssetCheckKey(AssetKey(asset.split("/")), name)
    )
    problems = record.evaluation.metadata.get("problems")
    return problems and problems.value


def materialized_by_last_run(instance):
    entries = instance.all_logs(instance.get_runs(limit=1)[0].run_id)
    return {made.asset_key.to_user_string() for entry in entries if (made := entry.asset_materialization)}


def test_the_default_graph(tmp_path):
    definitions = build_definitions(create_project(tmp_path))
    Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    assets = [graph.get(key) for key in graph.materializable_asset_keys]
    assert len(assets) == len(graph.get_all_asset_keys())
    raw = [asset for asset in assets if asset.key.path[0] == "raw"]
    assert len(raw) == 8 * 9 + 1 and all(asset.is_partitioned for asset in raw)
    assert all(asset.description and asset.kinds and asset.check_keys for asset in assets)
    assert {(asset.key.path[0] in ("lake", "raw"), *asset.owners) for asset in assets} == {
        (True, "team:engineering"),
        (False, "team:analytics"),
    }
    assert graph.get(RAW).parent_keys == {AssetKey(["lake", "events"])}
    staged = graph.get(AssetKey(["staging", "stg_events"]))
    repeats = AssetKey(["staging", "stg_event_repeats"])
    assert staged.parent_keys == {repeats, *(asset.key for asset in raw if asset.key.path[1] == "events")}
    assert staged.is_partitioned and graph.get(SESSIONS).is_partitioned

    # A backfill from the graph reaches a daily asset only through daily parents.
    daily = {asset.key for asset in assets if asset.is_partitioned}
    assert all(graph.get(key).parent_keys & daily for key in daily if key.path[0] != "raw")

    def layers(job):
        return {key.path[0] for key in definitions.resolve_job_def(job).asset_layer.selected_asset_keys}

    assert layers("ingest") == {"lake"}
    assert layers("backfill") == {"raw", "staging", "intermediate", "marts"} == layers("update") - {"lake"}


def test_a_raw_day_and_then_a_range_of_sessions(shop):
    definitions = build_definitions(shop.project)
    job = definitions.resolve_job_def("update")
    late = [
        view("b", "2026-03-03T10:00:00Z"),
        view("c", "2026-03-07T10:00:00Z"),
        view("d", "2026-03-07T10:00:00Z"),
    ]
    shop.land("events/sg/2026-03-03/a.jsonl", *late)
    unwanted = shop.land("events/sg/2026-03-04/not_asked_for.jsonl", view("e", "10:00"))
    days = {
        "dagster/asset_partition_range_start": "2026-03-02",
        "dagster/asset_partition_range_end": "2026-03-04",
    }

    def rows_by_day(result, key):
        made = [
            found
            for found in result.asset_materializations_for_node("raw" if key == RAW else "models")
            if found.asset_key == key
        ]
        assert not any("dagster/row_count" in found.metadata for found in made)
        return {found.partition[-2:]: found.metadata["dagster/partition_row_count"].value for found in made}

    with DagsterInstance.ephemeral() as instance:
        result = job.execute_in_process(instance=instance, asset_selection=[RAW], partition_key="2026-03-03")
        assert rows_by_day(result, RAW) == {"03": 3}
        result = job.execute_in_process(instance=instance, asset_selection=[SESSIONS], tags=days)
    assert [
        found.passed for found in result.get_asset_check_evaluations() if found.asset_key == SESSIONS
    ] == [True] * 2
    # The range, and the day outside it that pending rows touched.
    assert rows_by_day(result, SESSIONS) == {"02": 1, "03": 1, "04": 0, "07": 2}
    assert shop.rows("select string_agg(visitor_id, '' order by visitor_id) from marts.sessions") == [
        ("abcd",)
    ]
    unwanted.unlink()
    shop.cli("run")


def test_a_models_page_has_its_sql_its_file_and_its_column_lineage(shop, instance):
    asset = build_definitions(shop.project).resolve_asset_graph().get(SESSIONS)
    [reference] = asset.metadata["dagster/code_references"].code_references
    sql = Path(reference.file_path).read_text().strip()
    assert sql.splitlines()[-1] in asset.description
    assert asset.code_version == hashlib.sha1(sql.encode()).hexdigest()
    made = instance.get_latest_materialization_event(
        AssetKey(["marts", "channel_daily"])
    ).asset_materialization
    lineage = made.metadata["dagster/column_lineage"].lineage.deps_by_column
    assert lineage["purchases"] == [TableColumnDep(SESSIONS, "purchases")]
    shown = [record.data for record in made.metadata["column_lineage"].records]
    assert {"column": "purchases", "comes from": "marts/sessions.purchases"} in shown


def test_a_broken_model_shows_its_error_and_its_fix_records_it_alone(shop, instance):
    shop.leaf.write_text(LEAF.replace("count(*)", "count(no_such_column)"))
    shop.cli("run", status=1)
    assert "no_such_column" in check(instance, "marts/visits", "builds")
    shop.leaf.write_text(LEAF)
    shop.cli("run")
    assert check(instance, "marts/visits", "builds") is None
    assert materialized_by_last_run(instance) == {"marts/visits"}
    [log] = (shop.root / ".headrace/dev/dagster/storage" / instance.get_runs(limit=1)[0].run_id).rglob(
        "*.out"
    )
    assert "OK created sql table model marts.visits" in log.read_text()


def test_files_keep_loading_while_a_model_does_not_parse(shop, instance):
    typo = shop.leaf.with_name("typo.sql")
    typo.write_text("select * from {{ ref('sesions') }}")
    shop.land("events/au/2026-03-02/a.jsonl", view("z", "10:00"))
    assert "sesions" in shop.cli("run", status=1).stderr
    assert shop.rows("select anonymous_id from raw.events_au") == [("z",)]
    assert "sesions" in check(instance, "marts/typo", "builds")
    graph = build_definitions(shop.project).resolve_asset_graph()
    assert graph.has(AssetKey(["marts", "typo"])) and graph.has(SESSIONS)
    typo.unlink()
    shop.cli("run")
    assert shop.rows("select visitor_id from marts.sessions where country = 'au'") == [("z",)]


def test_quiet_days_and_stale_tables_are_shown_with_no_run(shop, instance):
    definitions = build_definitions(shop.project)
    with build_sensor_context(instance, definitions=definitions) as context:
        events = definitions.resolve_sensor_def("status").evaluate_tick(context).asset_events
    failing = {
        (event.asset_key, event.check_name) for event in events if getattr(event, "passed", True) is False
    }
    assert (RAW, "fresh") in failing and {name for _, name in failing} == {"fresh"}
    quiet = {event.partition for event in events if event.asset_key == SESSIONS} - {None}
    # Or the UI would hide the result as older than the newest day.
    assert [event for event in events if event.asset_key == SESSIONS][-1].check_name in (
        "builds",
        "sessions_key",
    )
    recorded = instance.get_materialized_partitions(SESSIONS)
    assert not quiet & recorded
    assert quiet | recorded == set(
        definitions.resolve_asset_graph().get(SESSIONS).partitions_def.get_partition_keys()
    )


def test_an_anchor_is_not_recomputed(shop):
    job, today = (
        build_definitions(shop.project).resolve_job_def("update"),
        datetime.now(UTC).date().isoformat(),
    )
    result = job.execute_in_process(partition_key=today, tags={SCOPE: DUE})
    assert result.asset_materializations_for_node("models") == []


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("marts.sessions+", {"marts/sessions", "marts/channel_daily", "marts/visits"}),
        ("+stg_events", {"lake/events", "raw/events/sg", "raw/events/au", *STAGED_EVENTS}),
        ("raw/events/sg, marts/transactions", {"raw/events/sg", "marts/transactions"}),
        ("raw/*/sg", {"raw/events/sg", "raw/transactions/sg"}),
        ("raw/events", {"raw/events/sg", "raw/events/au"}),
        ("staging", {*STAGED_EVENTS, "staging/stg_transactions"}),
        ("tag:growth", {"marts/visits"}),
        ("path:models/marts/visits.sql", {"marts/visits"}),
        ("config.materialized:table", {"marts/visits"}),
        ("source:raw.events_sg+1", STAGED_EVENTS),
    ],
)
def test_selection(shop, terms, names):
    assert {"/".join(key) for key in selected_keys(build_definitions(shop.project), [terms])} == names


@pytest.mark.parametrize(
    ("terms", "advice"), [("sesions", "did you mean 'sessions'"), ('a"(:', "no asset matches")]
)
def test_a_mistaken_selection_is_named(shop, terms, advice):
    with pytest.raises(UsageError, match=advice):
        selected_keys(build_definitions(shop.project), [terms])
