"""Which scope is proven for a select, and what an analyst is told when none is."""

from contextlib import suppress

import duckdb
import pytest
import sqlglot
from sqlglot import exp

from headrace_assets.models.scopes.clock import clock_columns
from headrace_assets.models.scopes.functions import Kind, kind_of
from headrace_assets.models.scopes.planning import plan_select
from headrace_assets.models.scopes.selects import Input, qualified, read_select

COLUMNS = {"k": "bigint", "j": "bigint", "s": "varchar", "t": "timestamp", "v": "double"}
INPUTS = {
    **{("d", name): Input(name, name, lambda: COLUMNS, is_logged=True) for name in "abc"},
    ("d", "plain"): Input("plain", "d.plain", lambda: COLUMNS),
    ("d", "seed"): Input("seed", "d.seed", lambda: COLUMNS, is_seed=True),
    ("d", "seen"): Input("seen", "d.seen", lambda: COLUMNS, definition=lambda: "select * from d.a -- a view"),
}


def planned(sql, declared=(), sizes=lambda scopes: [1] * len(scopes)):
    try:
        selected = qualified(read_select(sql, INPUTS, "duckdb")).selects
        columns = {column.alias_or_name: column.type.sql("duckdb") for column in selected}
    except Exception:
        columns = {}
    return plan_select(sql, "duckdb", INPUTS, columns, list(declared), sizes)


@pytest.mark.parametrize(
    ("sql", "scope"),
    [
        ("select k, sum(v) as total from d.seen group by all", ["k"]),
        ("select date_trunc('month', t) as m, count(*) as n from d.a group by 1", ["m"]),
        (
            "select t, rank() over (partition by cast(t as date) order by v) as n from d.a",
            ["CAST(t AS DATE)"],
        ),
        ("select k, max(a.v) as top from d.a full join d.b using (k) group by 1", ["k"]),
        ("select k, max(c.v) as top from d.a join d.b using (k) left join d.c using (k) group by 1", ["k"]),
        ("select a.k, c.v from d.a left join d.b on a.j = b.j left join d.c on b.s = c.s", ["k"]),
        ("select k, v from d.a where v > (select avg(v) from d.seed)", ["k"]),
        ("select k, count(*) as n from d.a group by k, rollup(j)", ["k"]),
        ("select k, product(j) as p from d.a group by all", ["k"]),
        ("with a as (select j as k from d.a) select k from a union all select k from d.b", ["k"]),
    ],
)
def test_a_scope_is_found(sql, scope):
    plan, _ = planned(sql)
    assert (plan.mode, plan.scope) == ("patched", scope)


@pytest.mark.parametrize(
    ("sql", "said", "is_always_due"),
    [
        ("select k, v / sum(v) over () as share from d.a", "`sum(a.v) OVER ()` spans all rows", False),
        ("select cast(product(k) as bigint) as p from d.a", "`product(a.k)` aggregates all rows", False),
        ("select cast(geomean(k) as bigint) as p from d.a", "`geomean(a.k)` aggregates all rows", False),
        ("select k from d.a order by v limit 5", "`limit`", False),
        ("select k from d.a where j not in (select j from d.b)", "use `not exists`", False),
        ("select a.k from d.a join d.b on a.v < b.v", "joins `b` without an `=`", False),
        ("select a.k from d.a join d.b on a.k = b.s", "joins `b` without an `=`", False),
        ("select k from d.a union all select s from d.b", "another type in each branch", False),
        ("select b.s, count(*) as n from d.a left join d.b using (k) group by 1", "optional side", False),
        ("select k from d.plain", "d.plain, which keeps no change log", False),
        ("select k from d.a where t > now()", "`now()`", True),
        ("select k, age(t) as age from d.a", "`age(a.t)`", True),
        ("select k, ago(interval 1 day) as t from d.a", "`ago(", True),
        ("select k, mine(v) as v from d.a", "calls `mine`", True),
        ("select k from d.elsewhere", "`d.elsewhere` without `ref`", True),
        ("select k from read_csv('x.csv')", "has no change log", True),
    ],
)
def test_what_stands_in_the_way_is_named(sql, said, is_always_due):
    plan, _ = planned(sql)
    assert (plan.mode, plan.is_always_due) == ("recomputed", is_always_due)
    assert said in plan.reason


@pytest.mark.parametrize(
    "sql",
    [
        "select k, rank() over (partition by j order by v) as n from d.a",
        "select k, rank() over (partition by j order by v) as n from (select j, k, v from d.a) as t(k, j, v)",
        "with t(j, k) as (select k, max(j) as j from d.a group by k "
        "union all select k, max(j) from d.b group by k) "
        "select k, j from t",
        "select max(k) as k, upper(s) as s from d.a group by 2",
        "select j as k, s from d.a qualify row_number() over (partition by a.k order by v) = 1",
    ],
)
def test_a_wrong_declared_scope_is_refused(sql):
    plan, refusal = planned(sql, declared=["k"])
    assert refusal and plan.scope != ["k"]


def test_the_key_with_the_fewest_rows_wins_and_a_second_column_may_join_it():
    rows = {('"s"',): 900, ('"k"',): 40, ('"j"',): 70, ('"k"', '"s"'): 35, ('"k"', '"j"'): 1}
    plan, _ = planned(
        "select s, j, k from d.a", sizes=lambda scopes: [rows[tuple(scope)] for scope in scopes]
    )
    assert plan.scope == ["k", "j"]


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("with x as (select k, now() as n from d.a) select k, cast(n as date) as day from x", {"day"}),
        ("select k, t from d.a union all select k, now() from d.a", {"t"}),
        ("select k from d.a where t < now()", {"*"}),
        ("select k, year(t) as y from d.b", {"y"}),
        ("select k, t from d.a", set()),
    ],
)
def test_the_columns_on_the_clock(sql, columns):
    assert clock_columns(read_select(sql, INPUTS, "duckdb"), {"b": {"t"}}) == columns


def test_no_aggregate_of_duckdbs_passes_for_a_scalar():
    listed = """
        select distinct function_name, len(parameters), function_type = 'aggregate' from duckdb_functions()
        where function_type in ('aggregate', 'macro') and regexp_matches(function_name, '^[a-z]')
    """
    kinds = {}
    for name, count, is_aggregate in duckdb.sql(listed).fetchall():
        with suppress(sqlglot.errors.SqlglotError):
            call = sqlglot.parse_one(f"{name}({', '.join('x' * count)})", dialect="duckdb")
            kind = max((kind_of(part, "duckdb") for part in call.find_all(exp.Func)), default=Kind.SCALAR)
            assert kind is not Kind.SCALAR or not is_aggregate, name
            kinds[name] = kind
    assert [kinds[name] for name in ("wavg", "json_group_array", "split_part")] == [Kind.AGGREGATE] * 2 + [
        Kind.SCALAR
    ]


@pytest.mark.parametrize(
    ("dialect", "key", "read_as"),
    [
        ("duckdb", "cast(s as bigint)", 'try(CAST("s" AS BIGINT))'),
        ("bigquery", "cast(s as int64)", "(SAFE_CAST(`s` AS INT64))"),
        ("bigquery", "date_trunc(date(t), month)", "(DATE_TRUNC(date(`t`), MONTH))"),
        ("bigquery", "div(k, j)", None),
    ],
)
def test_a_computed_key_cannot_fail_in_a_row_that_the_model_leaves_out(dialect, key, read_as):
    sql = f"select {key} as part, count(*) as n from d.a where j > 0 group by 1"
    plan, _ = plan_select(sql, dialect, INPUTS, {"part": "date"}, [], lambda scopes: [1] * len(scopes))
    assert [link.own for visit in plan.visits for link in visit.links] == ([[read_as]] if read_as else [])
