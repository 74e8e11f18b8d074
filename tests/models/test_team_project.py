"""A team's dbt project is taken in as it is. The tests on `team` share one project, in order."""

import re
import subprocess

import pytest
from dagster import AssetKey

from headrace.definitions import build_definitions
from headrace_assets import stages
from headrace_assets.models.graph import last_good_graph
from headrace_assets.models.package import TEMPLATE
from headrace_resources.errors import HeadraceError, UsageError
from support.projects import NO_ANALYTICS, Sandbox, graph_of, is_due, only, transform

OUR_MACROS = {
    name for file in TEMPLATE.rglob("*.sql") for name in re.findall(r"\{%-? macro (\w+)", file.read_text())
}
# Each would fail the build if Headrace's package called the team's macro in place of its own.
SHADOWS = "".join(
    f"{{% macro {name}() %}}{{{{ exceptions.raise_compiler_error('{name}') }}}}{{% endmacro %}}\n"
    for name in sorted(OUR_MACROS | {"settings", "duckdb__text"})
    if name not in ("exact", "in_scope") and not name.startswith("generate_") and "__built_in" not in name
)
ORDERS = {
    "shape": "changes",
    "key": "id",
    "per_country": False,
    "columns": {"id": "text", "total": "integer"},
}
FILES = {
    ".gitignore": "target/\nlogs/\n",
    "dbt_project.yml": "name: analytics\nprofile: ours\n"
    "macro-paths: [helpers]\nmodels: {analytics: {+schema: core}}",
    "helpers/shadows.sql": SHADOWS,
    "helpers/naming.sql": "{% macro generate_schema_name(custom, node) %}co_{{ custom }}{% endmacro %}"
    "{% macro generate_alias_name(custom, node) %}{{ node.name }}{% endmacro %}",
    "models/sources.yml": """
sources:
  - name: raw
    schema: "{{ env_var('NO_SUCH_VARIABLE', 'raw') }}"
    tables:
      - name: orders
        identifier: raw_orders
        columns: [{name: id, data_tests: [unique, not_null]}]
unit_tests:
  - name: small_orders_are_left_out
    model: stg_orders
    given: [{input: "source('raw', 'orders')", rows: [{id: a, total: 1}, {id: b, total: 20}]}]
    expect: {rows: [{id: b, total: 20}]}
""",
    "models/stg_orders.sql": "{{ config(materialized='table') }} "
    "select id, total from {{ source('raw', 'orders') }} where total > 5",
    "models/scoped.sql": "{{ exact(scope=['id']) }} "
    "{{ config(meta={'dagster': {'asset_key': ['finance', 'big']}}) }} "
    "select id from {{ in_scope(source('raw', 'orders')) }} as orders",
    "models/accounts.sql": "select count(*) as users from {{ ref('built_in', 'stg_users') }}",
}


def git(sandbox, *arguments):
    return subprocess.run(
        ["git", *arguments], cwd=sandbox.root / "analytics", capture_output=True, text=True
    ).stdout


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    sources = only("users") | {"orders": ORDERS | {"dbt_source": "raw.orders"}}
    sandbox = Sandbox(
        tmp_path_factory.mktemp("team"), dbt_project="analytics", sources=sources, marts=NO_ANALYTICS
    )
    sandbox.write(FILES, "analytics")
    git(sandbox, "init")
    sandbox.land("orders/2026-03-02/a.jsonl", {"id": "a", "total": 3}, {"id": "b", "total": 30})
    sandbox.land("users/sg/2026-03-02/a.jsonl", {"_id": "u"})
    sandbox.first_update = sandbox.update()
    return sandbox


def unit_tests(outcome):
    return [result.status for result in outcome.results if result.node.startswith("unit_test.")]


def test_its_models_keep_their_names_and_schemas_beside_the_built_in_ones(team):
    assert team.rows("select id, total from raw.raw_orders order by 1") == [("a", 3), ("b", 30)]
    assert team.rows("from co_core.stg_orders") == [("b", 30)]
    assert team.rows("from co_core.accounts") == [(1,)]
    assert team.rows("select user_id from marts.accounts") == [("u",)]
    assert ("staging", "stg_orders") not in team.project.warehouse.tables()
    assert unit_tests(team.first_update) == ["pass"]
    assert not is_due(team.project)


def test_git_sees_only_the_teams_own_files_as_they_were(team):
    assert set(git(team, "ls-files", "--others", "--exclude-standard").split()) == set(FILES)
    assert {name: (team.root / "analytics" / name).read_text() for name in FILES} == FILES


def test_the_graph_leads_from_raw_through_the_source(team):
    graph = build_definitions(team.project).resolve_asset_graph()
    source = graph.get(AssetKey(["sources", "raw", "orders"]))
    assert source.parent_keys == {AssetKey(["raw", "orders", "all"])}
    assert source.child_keys == {AssetKey(["co_core", "stg_orders"]), AssetKey(["finance", "big"])}
    assert "source_unique_raw_orders_id" in {key.name for key in source.check_keys}


def test_new_rows_arrive_in_the_same_run_and_unit_tests_rest(team):
    team.land("orders/2026-03-03/a.jsonl", {"id": "a", "total": 9}, {"id": "c", "total": 1})
    assert unit_tests(team.update()) == []
    assert team.rows("from co_core.stg_orders order by 1") == [("a", 9), ("b", 30)]
    assert team.rows("from co_core.scoped order by 1") == [("a",), ("b",), ("c",)]


def test_plain_dbt_builds_the_source_first(team):
    team.land("orders/2026-03-04/a.jsonl", {"id": "d", "total": 7})
    team.load()
    team.dbt("build", "--select", "+stg_orders")
    assert ("d", 7) in team.rows("from co_core.stg_orders")


def test_a_model_that_fails_its_unit_test_is_not_built(team):
    team.write({"models/stg_orders.sql": FILES["models/stg_orders.sql"].replace(">", "<")}, "analytics")
    with pytest.raises(HeadraceError, match=r"unit test small_orders_are_left_out of co_core\.stg_orders"):
        transform(team.project).require_success()
    assert len(team.rows("from co_core.stg_orders")) == 3


def test_files_keep_loading_while_the_sources_file_is_broken(team):
    team.write({"models/sources.yml": "sources: [{name: raw"}, "analytics")
    assert "sources.yml" in str(last_good_graph(stages.dbt_project(team.project)).mistake)


def test_a_profile_of_its_own_stays_and_builds_no_built_in_model(sandbox):
    profile = "ours: {target: dev, outputs: {dev: {type: duckdb, path: theirs.duckdb}}}"
    sandbox.configure(sources=only("users"))
    sandbox.write(
        {
            "profiles.yml": profile,
            "dbt_project.yml": "name: analytics\nprofile: ours\nmodels: {+materialized: table}",
            "models/one.sql": "select 1 as one",
        }
    )
    assert graph_of(sandbox.project).models["model.built_in.accounts"].materialized == "exact"
    assert (sandbox.root / "dbt/profiles.yml").read_text() == profile
    assert "PASS=1 WARN=0 ERROR=0 SKIP=0" in sandbox.dbt("build").stdout


@pytest.mark.parametrize(
    ("settings", "files", "said"),
    [
        ({"dbt_project": "elsewhere"}, {}, "there is no dbt_project.yml in .*elsewhere"),
        ({"sources": {"orders": ORDERS | {"dbt_source": "raw.order"}}}, FILES, "did you mean 'raw.orders'"),
        ({}, {"packages.yml": "packages: [{local: ../utils}]"}, "run `dbt deps`"),
    ],
)
def test_what_is_missing_is_named(sandbox, settings, files, said):
    sandbox.configure(built_in=False, **settings)
    sandbox.write(files)
    with pytest.raises(UsageError, match=said):
        stages.dbt_project(sandbox.project)
