"""Measures exact models with no annotations.

Usage: python benchmarks/exact_models.py [--rows N] [join] [analysis] [FOLDER...]

`join` patches a three-table join and builds the same select as a plain table. `analysis` plans 300 models.
A FOLDER holds the manifest.json and catalog.json that `dbt docs generate` wrote for any project. Its models
past staging are analysed as if all of their inputs were exact.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import duckdb

from headrace_assets import stages
from headrace_assets.models.scopes.planning import plan_model, plan_select
from headrace_assets.models.scopes.selects import Input, qualified, read_select
from headrace_assets.models.scopes.unproven import Unproven
from support.projects import Sandbox
from support.random_selects import FIXED, SETTINGS, Selects, as_dbt

JOIN = """
    select items.id, items.order_id, orders.customer, orders.day, products.category,
        items.quantity * products.price as amount
    from $stg_items as items
    inner join $stg_orders as orders on items.order_id = orders.id
    left join $stg_products as products on items.product_id = products.id
"""
COLUMNS = {
    "items": {"id": "integer", "order_id": "integer", "product_id": "integer", "quantity": "integer"},
    "orders": {"id": "integer", "customer": "text", "day": "date"},
    "products": {"id": "integer", "category": "text", "price": "decimal"},
}
# Fivetran's packages put this in every table, with one value. As a scope it is right and useless.
CONSTANT = "source_relation"


def land(sandbox: Sandbox, source: str, day: int, select: str) -> None:
    (folder := sandbox.root / f"landing/{source}/2026-03-{day:02}").mkdir(parents=True, exist_ok=True)
    duckdb.sql(select).write_parquet(str(folder / f"{len(list(folder.iterdir()))}.parquet"))


def join(folder: str, rows: int) -> None:
    source = {"per_country": False, "shape": "changes", "key": "id"}
    sources = {name: source | {"columns": columns} for name, columns in COLUMNS.items()}
    sandbox = Sandbox(folder, built_in=False, sources=sources, serve=None)
    sandbox.write({"models/exact_lines.sql": "{{ config(materialized='exact') }}" + as_dbt(JOIN)})
    # It waits for the exact model, so that the two do not share the cores.
    sandbox.write({"models/plain_lines.sql": "-- {{ ref('exact_lines') }}" + as_dbt(JOIN)})
    orders, products, per_file = rows // 4, 10_000, 1_000_000
    item = f"id // 4 as order_id, (hash(id) % {products})::int as product_id"
    for start in range(0, rows, per_file):
        ids = f"range({start}, {min(start + per_file, rows)}) as ids(id)"
        land(sandbox, "items", 1, f"select id, {item}, 1 as quantity from {ids}")
    order = "'customer-' || hash(id) % 500000 as customer, date '2024-01-01' + (id // 4000)::int as day"
    land(sandbox, "orders", 1, f"select id, {order} from range({orders}) as ids(id)")
    product = "select id, 'category-' || id % 40 as category, {} as price from range({}, {}) as ids(id)"
    land(sandbox, "products", 1, product.format(10, 0, products))
    sandbox.update()
    seconds: dict[str, list[float]] = {"exact_lines": [], "plain_lines": []}
    for day in (2, 3, 4):
        ids = f"(select (hash(range, {day}) % {rows})::bigint as id from range(999))"
        land(sandbox, "items", day, f"select id, {item}, {day} as quantity from {ids}")
        land(sandbox, "products", day, product.format(day, day, day + 1))
        for built in sandbox.update().built:
            if built.model.name in seconds:
                seconds[built.model.name].append(built.result.seconds)
                print(f"  {built.model.name}: {built.result.seconds:.2f} s, {built.result.message}")
    assert not sandbox.rows("from marts.exact_lines except all from marts.plain_lines")
    exact, plain = map(statistics.median, seconds.values())
    print(f"A join of {rows:,} rows: patched in {exact:.2f} s, built in {plain:.2f} s; {plain / exact:.1f} x")


def analysis(folder: str, count: int = 300) -> None:
    selects, sandbox = Selects(seed=0), Sandbox(folder, **SETTINGS)
    files = FIXED | {f"models/{name}.sql": sql for name, sql in selects.models(count).items()}
    sandbox.write({name: as_dbt(text) for name, text in files.items()})
    for name in "abc":
        sandbox.land(f"{name}/2026-03-01/a.jsonl", *selects.records(35))
    outcome, warehouse = sandbox.update(), sandbox.project.warehouse
    started = time.perf_counter()
    with warehouse.session():
        for built in (built for built in outcome.built if built.model.needs_proof):
            plan_model(built.model, built.result.sql or "", outcome.graph, warehouse)
    planned = time.perf_counter()
    stages.progress(sandbox.project).to_build()
    print(
        f"{count} models: planned in {planned - started:.1f} s; read in {time.perf_counter() - planned:.1f} s"
    )


def published(folder: Path) -> Counter[str]:
    manifest, catalog = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("manifest", "catalog")
    )
    nodes, tables = manifest["nodes"] | manifest["sources"], catalog["nodes"] | catalog["sources"]
    dialect = manifest["metadata"]["adapter_type"]

    def columns(id: str) -> dict[str, str]:
        listed = sorted(tables[id]["columns"].values(), key=lambda column: column["index"])
        return {column["name"]: column["type"] for column in listed}

    def own_columns(id: str, sql: str) -> dict[str, str]:
        """The catalogue has no ephemeral model."""
        if id in tables:
            return columns(id)
        try:
            selected = qualified(read_select(sql, inputs, dialect)).selects
        except Unproven:
            return {}
        return {column.alias_or_name: column.type.sql(dialect) for column in selected}

    inputs = {
        (node["schema"].lower(), (node.get("alias") or node["identifier"]).lower()): Input(
            id, node["name"], partial(columns, id), is_logged=True
        )
        for id, node in nodes.items()
        if id in tables
    }
    modes = Counter[str]()
    for id, node in manifest["nodes"].items():
        if node["resource_type"] == "model" and not node["name"].startswith("stg_"):
            sql = node["compiled_code"]
            own = {name: kind for name, kind in own_columns(id, sql).items() if name != CONSTANT}
            plan, _ = plan_select(sql, dialect, inputs, own, [], lambda scopes: [1] * len(scopes))
            modes["on the clock" if "from run to run" in plan.reason else plan.mode] += 1
    return modes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("parts", nargs="*", default=["join", "analysis"])
    arguments, modes = parser.parse_args(), Counter[str]()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            if part == "join":
                join(folder, arguments.rows)
            elif part == "analysis":
                analysis(folder)
            else:
                modes += published(Path(part))
    if modes:
        print(f"{modes['patched']} of {modes.total()} models are patched: {dict(modes)}")


if __name__ == "__main__":
    main()
