"""The warehouse's part of an erasure, once an update has taken the rows out."""

from typing import TYPE_CHECKING, cast

from headrace_assets.erasure.mentions import naming
from headrace_resources.config import Config
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import notify
from headrace_resources.warehouse import Warehouse
from headrace_resources.warehouse.duckdb import DuckDBWarehouse

if TYPE_CHECKING:
    from headrace_resources.warehouse.bigquery import BigQueryWarehouse

_ROW_MATCHES = {
    "duckdb": "regexp_matches(to_json(_row)::varchar, {})",
    "bigquery": "regexp_contains(to_json_string(_row), {})",
}


def purge(warehouse: Warehouse) -> None:
    """Removes what no table shows: deleted rows, and the work and scratch space of killed runs."""
    notify("Clearing the warehouse's free space", passing=True)
    if isinstance(warehouse, DuckDBWarehouse):
        warehouse.compact()
    elif warehouse.tables():
        with warehouse.session(write=True):
            cast("BigQueryWarehouse", warehouse).clear_up()


def _person_columns(config: Config, table: str) -> set[str]:
    """A column that is just `id` is a person's only in its own source's tables."""
    return {
        column
        for name, source in config.sources.items()
        for column in source.person
        if column != "id" or name in table
    }


def tables_holding(warehouse: Warehouse, config: Config, user: str) -> list[str]:
    """A line for each table or view, whoever made it, that holds the id or cannot be searched."""
    found = []
    with warehouse.session():
        for schema, table in sorted(warehouse.tables()):
            notify(f"Searching {schema}.{table}", passing=True)
            pattern = warehouse.literal(naming(user, sorted(_person_columns(config, table))))
            rows = f"{warehouse.relation(schema, table)} as _row"
            try:
                [(count,)] = warehouse.query(
                    f"select count(*) from {rows} where {_ROW_MATCHES[warehouse.kind].format(pattern)}"
                ).rows
            except HeadraceError as error:
                found.append(f"{schema}.{table}: it could not be searched: {str(error).splitlines()[0]}")
            else:
                found += [f"{schema}.{table}: {count:,} rows"] * bool(count)
    return found
