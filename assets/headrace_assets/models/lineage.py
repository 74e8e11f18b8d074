"""Finds the input columns from which each column of a built model is computed."""

import json
from collections.abc import Mapping
from pathlib import Path

from headrace_assets.models.graph import Graph, Key
from headrace_assets.models.outcome import Built, Transformed
from headrace_resources.dbt.files import write_if_changed
from headrace_resources.digests import digest
from headrace_resources.warehouse import Warehouse

# For each column: the assets and columns that it comes from.
ColumnSources = dict[str, list[tuple[Key, str]]]


def _traced(built: Built, graph: Graph, columns: Mapping[str, list[str]], dialect: str) -> ColumnSources:
    """dagster-dbt does this only for a dbt process of its own, and parses the SQL anew for each column."""
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
    from sqlglot.lineage import lineage

    schema: dict[str, dict[str, dict[str, dict[str, str]]]] = {}
    keys: dict[tuple[str, str], list[Key]] = {}
    for id, names in columns.items():
        node = graph.node_of(id)
        table = node.get("alias") or node["identifier"]
        tables = schema.setdefault(node["database"], {}).setdefault(node["schema"], {})
        tables[table] = dict.fromkeys(names, "unknown")
        keys[node["schema"].lower(), table.lower()] = graph.keys_of(id)
    try:
        trees = lineage(None, built.result.sql or "", schema, dialect=dialect, trim_selects=False)
    except (SqlglotError, ValueError, RecursionError):  # The page then shows no lineage.
        return {}
    by_name = {name.lower(): tree for name, tree in trees.items()}
    return {
        column: sorted(
            {
                (key, leaf.name.partition(".")[2].strip('"`'))
                for leaf in by_name[column.lower()].walk()
                if isinstance(leaf.expression, exp.Table)
                for key in keys.get((leaf.expression.db.lower(), leaf.expression.name.lower()), [])
            }
        )
        for column in built.columns
        if column.lower() in by_name
    }


def _input_columns(built: Built, outcome: Transformed, warehouse: Warehouse) -> dict[str, list[str]]:
    known = {other.model.id: other.columns for other in outcome.built}
    return {
        id: list(known.get(id) or warehouse.columns(*table))
        for id in outcome.graph.inputs_of(built.model.id)
        if (table := outcome.graph.table_of(id)) in warehouse.tables()
    }


def column_sources(outcome: Transformed, warehouse: Warehouse, work_folder: Path) -> dict[str, ColumnSources]:
    """By model. Each is worked out again only when the model's SQL or columns have changed."""
    file = work_folder / "column_lineage.json"
    kept = json.loads(file.read_bytes()) if file.exists() else {}
    with warehouse.session():
        for built in outcome.built:
            code = digest(built.result.sql, list(built.columns))
            if built.result.sql and kept.get(built.model.id, {}).get("code") != code:
                columns = _input_columns(built, outcome, warehouse)
                kept[built.model.id] = {
                    "code": code,
                    "columns": _traced(built, outcome.graph, columns, warehouse.kind),
                }
    write_if_changed(file, json.dumps(kept).encode())
    return {id: found["columns"] for id, found in kept.items()}
