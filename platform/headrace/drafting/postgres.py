"""Drafts a source from a Postgres table's catalogue entry, with its real types and key. It reads no row."""

from typing import Any

from headrace.drafting import Added, write_source
from headrace.drafting.choices import column_name
from headrace_resources.config.sources import Source
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.field_names import normal
from headrace_resources.postgres.catalogue import (
    Table,
    TableColumn,
    publication_state,
    read_table,
    require_streamable_key,
)
from headrace_resources.postgres.connection import connected
from headrace_resources.postgres.slot import read_server
from headrace_resources.project import CONFIG_FILE, Project

VARIABLE = "SOURCE_DATABASE"
_TYPES = {
    **dict.fromkeys(("smallint", "integer", "bigint"), "integer"),
    **dict.fromkeys(("numeric", "money"), "decimal"),
    **dict.fromkeys(("real", "double precision"), "float"),
    **dict.fromkeys(("timestamp with time zone", "timestamp without time zone"), "timestamp"),
    **dict.fromkeys(("json", "jsonb", "hstore"), "json"),
    "boolean": "boolean",
    "date": "date",
}
# What the type `decimal` holds.
_WHOLE_DIGITS, _DECIMAL_PLACES = 29, 9


def _type(column: TableColumn) -> str:
    if column.is_nested:
        return "json"
    if column.base_type == "numeric" and column.modifier >= 0:
        digits, places = divmod(column.modifier - 4, 2**16)
        if places > _DECIMAL_PLACES or digits - places > _WHOLE_DIGITS:
            return "text"  # It keeps every digit.
    return _TYPES.get(column.base_type, "text")


def _own_source(name: str, table: Table, key: list[str]) -> dict[str, Any]:
    names: dict[str, str] = {}
    for field in table.readable_columns:
        names[field] = column_name((field,), set(names.values()))
    columns: dict[str, Any] = {}
    for field, column in table.readable_columns.items():
        is_alike = [other for other in names if normal(other) == normal(names[field])] == [field]
        columns[names[field]] = _type(column) if is_alike else {"type": _type(column), "from": field}
    source: dict[str, Any] = {"key": [names[field] for field in key]}
    people = [names[field] for field in key] if name == "customers" else ["user_id", "customer_id"]
    if person := [column for column in people if column in columns]:
        source["person"] = person
    return source | {"columns": columns}


def _mapping(built_in: Source, table: Table, key: list[str]) -> tuple[dict[str, Any], list[str]]:
    """Points a built-in source's key at the table's, and names the columns that nothing fills."""
    present = set(map(normal, table.readable_columns))
    unfilled = [
        name
        for name, column in built_in.columns.items()
        if present.isdisjoint(map(normal, column.fields or [name])) and name != built_in.tombstone
    ]
    source: dict[str, Any] = {}
    if len(key) == len(built_in.key) == 1 and built_in.key[0] in unfilled and built_in.hash_without is None:
        source["columns"] = {built_in.key[0]: {"from": key[0]}}
        unfilled.remove(built_in.key[0])
    doubt = (
        f"No column of {table.name} fills {', '.join(unfilled)}. Map those that it has under another name, "
        "as in columns: {amount: {from: total}}"
    )
    return source, [doubt] if unfilled else []


def add_table(project: Project, name: str, url: str, table_name: str) -> Added:
    """`table_name` may hold `{country}`. The URL is not written down."""
    countries, doubts = list(project.config.countries), []
    with connected(url) as connection:
        table, server = (
            read_table(connection, table_name.replace("{country}", countries[0])),
            read_server(connection),
        )
        readable = table.readable_columns
        key = next((key for key in table.unique_keys if set(key) <= readable.keys()), None)
        if not key and table.kind in "rp":
            raise UsageError(
                f"{table.name} has no primary key that this user may read, so its rows cannot be told apart. "
                "Add one. Do not publish the table without it, or the application's updates of it will fail."
            )
        if not key:
            key = ["id" if "id" in readable else next(iter(readable))]
            doubts.append(f"{table.name} declares no key; check that `key` tells its rows apart.")
        if server.may_replicate and server.can_decode and table.is_in_the_log:
            try:
                require_streamable_key(table, key)
                publication_state(connection, table)
            except HeadraceError as error:
                doubts.append(f"Before the first run: {error}")
        else:
            doubts.append(f"{table.name} has no stream of changes for this user, so it will be read whole.")

    source: dict[str, Any] = {
        "postgres": {
            "url": f"${{{VARIABLE}}}",
            "table": table_name if "{country}" in table_name else table.name,
        }
    }
    built_in = project.config.sources.get(name)
    if len(countries) > 1 and "{country}" not in table_name and (not built_in or built_in.per_country):
        if built_in:
            source["country"] = countries[0]
            doubts.append(f"All its rows count as {countries[0]}'s; change `country` if they are not.")
        else:
            source["per_country"] = False
    if built_in:
        mapped, unfilled = _mapping(built_in, table, key)
        source, doubts = source | mapped, doubts + unfilled
    else:
        source |= _own_source(name, table, key)
    entry = write_source(project.root / CONFIG_FILE, project.environment, name, source)
    return Added(entry, doubts, f"Added to {CONFIG_FILE}; check it:\n\n{entry}")
