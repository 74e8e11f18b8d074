"""Takes erased people out of a mart that is held back, without publishing what the warehouse has for it."""

from collections.abc import Collection
from pathlib import Path

from duckdb import DuckDBPyConnection

from headrace_assets.lake.reading.people import is_listed_id
from headrace_assets.models.change_logs import unique_key
from headrace_assets.models.graph import Model
from headrace_assets.publish.parquet_files import published_rows, write_whole
from headrace_assets.publish.publications import Part, PublishedTable
from headrace_resources.config.sources import NO_COUNTRY
from headrace_resources.duckdb_sql import literal, quote


def write_without_erased(
    connection: DuckDBPyConnection,
    model: Model,
    last: PublishedTable,
    old: Path,
    folder: Path,
    erased: Collection[str],
    people: Collection[str],
) -> list[Part]:
    """A row goes if it has an erased id. A row that names no one goes if the warehouse no longer has it."""
    connection.execute(f"set variable erased = string_split({literal(' '.join(erased))}, ' ')")
    country = literal(NO_COUNTRY)
    if "country" in last.columns:
        country = f"coalesce(published.country::varchar, {country})"
    ids = [f"published.{quote(name)}::varchar" for name in last.columns if name in people]
    is_erased = " or ".join(["false", *(is_listed_id(id, country) for id in ids)])
    names_someone = " or ".join(["false", *(f"{id} is not null" for id in ids)])
    key = [name for name in unique_key(model) if name in last.columns] or list(last.columns)
    same = " and ".join(f"now.{name} is not distinct from published.{name}" for name in map(quote, key))
    remains = f"exists (from {quote(model.layer)}.{quote(model.table)} as now where {same})"
    kept = (
        f"(from {published_rows(last, old)} as published "
        f"where not coalesce({is_erased}, false) and ({names_someone} or {remains}))"
    )
    return write_whole(connection, kept, last.columns, folder)
