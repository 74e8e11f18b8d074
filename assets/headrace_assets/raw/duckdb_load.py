"""Carries out a load plan in DuckDB, which reads the lake's files itself, in one transaction."""

import glob
from collections.abc import Iterator
from contextlib import ExitStack

from headrace_assets.raw.bookkeeping import HeldFile
from headrace_assets.raw.layout import MESSAGE_HASH, in_lake
from headrace_assets.raw.plan import LoadPlan, SourceLoad
from headrace_resources.duckdb_sql import literal, quote
from headrace_resources.stores import Store
from headrace_resources.warehouse import Columns
from headrace_resources.warehouse.duckdb import DuckDBWarehouse
from headrace_resources.warehouse.types import DUCKDB_TYPES

# Bounds the local copies of a lake on S3.
_FILES_PER_STATEMENT = 200
# Each write leaves a small row group. Merging rewrites the last rows of every table, on one core.
_LOADS_PER_MERGE = 8
HASHING = "('0x' || left(md5(message_id::varchar), 15))::bigint"


def _creating(table: str, columns: Columns) -> str:
    # Original rows are the bulk of raw. zstd stores them faster than the default, in half the room.
    listed = ", ".join(
        f"{quote(name)} {DUCKDB_TYPES[kind]}" + (" using compression zstd" if name == "_raw" else "")
        for name, kind in columns.items()
    )
    return f"create or replace table raw.{quote(table)} ({listed})"


def _texts(texts: set[str]) -> str:
    return ", ".join(map(literal, sorted(texts)))


def _from_files(files: list[HeldFile]) -> str:
    days, paths = _texts({file.day for file in files}), _texts({file.path for file in files})
    return f"_delivered_on in ({days}) and _path in ({paths})"


def _rows_of(source: SourceLoad, files: list[HeldFile]) -> Iterator[str]:
    for country in source.countries:
        if held := [file for file in files if country in file.countries]:
            yield f"raw.{quote(f'{source.name}_{country}')} where {_from_files(held)}"


def _logging(source: SourceLoad, files: list[HeldFile], surplus: int) -> Iterator[str]:
    log, columns = quote(f"_changes_raw_{source.name}"), ", ".join(map(quote, source.logged))
    selects = [
        f"select {columns}, {surplus}, {source.version} from {rows}" for rows in _rows_of(source, files)
    ]
    if selects and not source.afresh:
        yield f"insert into raw.{log} {' union all '.join(selects)}"


def _reading(files: list[HeldFile], lake: Store) -> Iterator[str]:
    for start in range(0, len(files), _FILES_PER_STATEMENT):
        with ExitStack() as copies:
            batch = files[start : start + _FILES_PER_STATEMENT]
            paths = [copies.enter_context(file.local_copy(lake)) for file in batch]
            listed = ", ".join(literal(glob.escape(str(path))) for path in paths)
            yield f"read_parquet([{listed}], hive_partitioning = false)"


def _source_statements(source: SourceLoad, lake: Store) -> Iterator[str]:
    for country in source.new_countries:
        yield _creating(f"{source.name}_{country}", source.columns)
    if source.afresh:
        yield _creating(f"_changes_raw_{source.name}", source.log_columns)
        yield f"delete from raw.rejects where source = {literal(source.name)}"
    elif source.withdrawn:
        paths = _texts({file.path for file in source.withdrawn})
        yield f"delete from raw.rejects where source = {literal(source.name)} and path in ({paths})"
        yield from _logging(source, source.withdrawn, -1)
        yield from (f"delete from {rows}" for rows in _rows_of(source, source.withdrawn))

    columns = ", ".join(HASHING if name == MESSAGE_HASH else quote(in_lake(name)) for name in source.columns)
    for country in source.countries:
        for rows in _reading([file for file in source.added if country in file.countries], lake):
            yield (
                f"insert into raw.{quote(f'{source.name}_{country}')} select {columns} from {rows} "
                f"where _reject is null and _country = {literal(country)}"
            )
    yield from _logging(source, source.added, 1)

    for rows in _reading([file for file in source.added if file.rejected], lake):
        yield (
            f"insert into raw.rejects select {literal(source.name)}, _country, _path, _line, _reject, _raw "
            f"from {rows} where _reject is not null"
        )


def _statements(plan: LoadPlan, lake: Store) -> Iterator[str]:
    """Run each statement before asking for the next: the files that it names last only until then."""
    for table in plan.dropped_tables:
        yield f"drop table if exists raw.{quote(table)}"
    for name in plan.dropped_sources:
        yield f"delete from raw.rejects where source = {literal(name)}"
    for source in plan.sources:
        yield from _source_statements(source, lake)
    yield from plan.records


def apply(warehouse: DuckDBWarehouse, plan: LoadPlan, lake: Store) -> None:
    with warehouse.transaction() as connection:
        connection.execute("set preserve_insertion_order = false")  # Lets all cores write.
        if plan.number % _LOADS_PER_MERGE == 0:
            connection.execute("reset max_vacuum_tasks")
        for statement in _statements(plan, lake):
            connection.execute(statement)
        connection.execute("reset preserve_insertion_order")
