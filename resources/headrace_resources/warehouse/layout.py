"""The tables of the `raw` schema, as column names and the types of `headrace.yaml`."""

from headrace_resources.config.sources import Source

Columns = dict[str, str]

# Bumped, with a migration, when the bookkeeping tables change.
FORMAT = 1

SHARED_TABLES: dict[str, Columns] = {
    "rejects": {
        "source": "text",
        "country": "text",
        "path": "text",
        "line": "integer",
        "reason": "text",
        "content": "text",
    },
    # The file versions whose rows are in raw. `countries` is comma-separated.
    "_files": {
        "path": "text",
        "source": "text",
        "day": "date",
        "lake_key": "text",
        "countries": "text",
        "rejected": "integer",
    },
    # Described in the dbt macros, which write to it too.
    "_builds": {
        "name": "text",
        "build": "integer",
        "generation": "text",
        "version": "integer",
        "fingerprint": "text",
        "day_column": "text",
        "inputs": "text",
    },
    "_marks": {"name": "text", "value": "text"},
}


def row_key(source: Source) -> list[str]:
    """With no key of its own, a row is known by its place."""
    return source.key or ["_path", "_line"]


def raw_columns(source: Source) -> Columns:
    declared = {name: column.type for name, column in source.columns.items()}
    return {
        "country": "text",
        **declared,
        "_path": "text",
        "_delivered_on": "date",
        "_line": "integer",
        "_raw": "text",
    }


def in_lake(column: str) -> str:
    """The lake's name for a raw column."""
    return "_country" if column == "country" else column


def log_columns(source: Source) -> Columns:
    types = raw_columns(source)
    return {name: types[name] for name in ["country", *row_key(source)]} | {"_version": "integer"}
