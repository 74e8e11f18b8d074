"""Tells what a function in a select does. sqlglot takes one that it does not know for a scalar."""

from enum import IntEnum
from functools import cache

import duckdb
import sqlglot
from sqlglot import exp


class Kind(IntEnum):
    """A macro is of the highest kind among the functions that it calls."""

    SCALAR = 0
    AGGREGATE = 1
    # Its value differs from call to call: the clock, or chance.
    CLOCK = 2
    UNKNOWN = 3


_CLOCK_CLASSES = ("Current", "Local", "Utc", "Rand", "Uuid", "Session", "Systimestamp", "NextValueFor")
_DUCKDB_CLOCKS = ("now", "today", "transaction_timestamp", "txid_current", "getvariable", "getenv")
# BigQuery's scalar functions for which sqlglot has no class.
_BIGQUERY_SCALARS = {
    *("bool", "byte_length", "char_length", "character_length", "error"),
    *("int64", "float64", "string", "lax_string", "octet_length", "regexp_substr", "to_base32", "to_base64"),
}


@cache
def _duckdb_catalogue() -> dict[str, list[tuple[str, str | None, str | None]]]:
    """Of a new database, so a macro that someone made in the warehouse is unknown."""
    sql = """
        select lower(function_name), list(distinct (function_type, stability, macro_definition))
        from duckdb_functions() group by 1
    """
    with duckdb.connect() as connection:
        return dict(connection.sql(sql).fetchall())


def _macro_kind(name: str, definition: str) -> Kind:
    try:
        tree = sqlglot.parse_one(definition, dialect="duckdb")
    except sqlglot.errors.SqlglotError:
        return Kind.UNKNOWN
    if tree.find(exp.Table):
        return Kind.UNKNOWN
    # One form of a macro may call another.
    calls = (call for call in tree.find_all(exp.Func) if call.name.lower() != name)
    return max((kind_of(call, "duckdb") for call in calls), default=Kind.SCALAR)


@cache
def _duckdb_kind(name: str) -> Kind:
    if name in _DUCKDB_CLOCKS or name.startswith(("current_", "get_current_")):
        return Kind.CLOCK
    kinds = []
    for function_type, stability, definition in _duckdb_catalogue().get(name, []):
        if function_type in ("aggregate", "window"):
            kinds.append(Kind.AGGREGATE)
        elif function_type == "macro" and definition:
            kinds.append(_macro_kind(name, definition))
        elif function_type == "scalar":
            kinds.append(Kind.CLOCK if stability == "VOLATILE" and name != "error" else Kind.SCALAR)
    return max(kinds, default=Kind.UNKNOWN)


def kind_of(call: exp.Expr, dialect: str) -> Kind:
    if type(call).__name__.startswith(_CLOCK_CLASSES):
        return Kind.CLOCK
    if isinstance(call, exp.AggFunc | exp.List):
        return Kind.AGGREGATE
    # `schema.f(x)` is someone's own function, whatever its name.
    is_qualified = isinstance(call.parent, exp.Dot) and call.arg_key == "expression"
    if is_qualified and dialect == "bigquery":
        return Kind.UNKNOWN
    if not isinstance(call, exp.Anonymous):
        return Kind.SCALAR
    name = call.name.lower()
    if dialect == "bigquery":
        return Kind.SCALAR if name in _BIGQUERY_SCALARS else Kind.UNKNOWN
    if name == "age" and len(call.expressions) == 1:
        return Kind.CLOCK
    return Kind.SCALAR if name == "unnest" else _duckdb_kind(name)
