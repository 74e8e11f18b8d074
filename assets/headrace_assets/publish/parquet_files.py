"""Writes one mart's Parquet files: whole, or as its last publication and what has changed since."""

import re
from pathlib import Path

from duckdb import DuckDBPyConnection

from headrace_assets.models.change_logs import ChangeLog
from headrace_assets.publish.publications import GONE, ROW, Part, PublishedTable
from headrace_resources.duckdb_sql import literal, literals, quote

# A part this small is written again with the next change, which keeps the files few.
SMALL_ROWS = 20_000
_MOST_GONE = 0.25


def storable(columns: dict[str, str]) -> str:
    """A select list that Parquet can store. It would keep a 128-bit integer, such as a sum, as a float."""
    wide = re.compile(r"(?<![\w\"'])U?HUGEINT\b")
    return ", ".join(
        f"cast({quote(name)} as {wide.sub('DECIMAL(38, 0)', kind)}) as {quote(name)}"
        if wide.search(kind)
        else quote(name)
        for name, kind in columns.items()
    )


def read_parquet(files: list[Path]) -> str:
    paths = literals(re.sub(r"([*?[])", r"[\1]", str(file)) for file in files)
    return f"read_parquet({paths}, hive_partitioning = false)"


def copy(connection: DuckDBPyConnection, select: str, file: Path) -> int:
    options = "format parquet, compression zstd, compression_level 1"
    return int(connection.execute(f"copy ({select}) to {literal(str(file))} ({options})").fetchall()[0][0])


def published_rows(table: PublishedTable, folder: Path) -> str:
    """SQL for the rows that readers see of a mart in this folder."""
    files = read_parquet([folder / part.name for part in table.parts])
    gone = read_parquet([folder / GONE])
    return f"(select * exclude ({ROW}) from {files} as kept anti join {gone} as gone using ({ROW}))"


def _write_part(connection: DuckDBPyConnection, select: str, first: int, folder: Path) -> Part:
    numbered = f"select *, row_number() over () + {first - 1} as {ROW} from ({select})"
    return Part(first=first, rows=copy(connection, numbered, folder / Part(first=first, rows=0).name))


def write_whole(
    connection: DuckDBPyConnection, relation: str, columns: dict[str, str], folder: Path
) -> list[Part]:
    copy(connection, f"select 0::bigint as {ROW} where false", folder / GONE)
    return [_write_part(connection, f"select {storable(columns)} from {relation}", 0, folder)]


def _replaced_rows(connection: DuckDBPyConnection, log: ChangeLog, files: str) -> str:
    """SQL for the numbers of the published rows whose keys have changed."""
    on_days = "true"
    if log.model.day:
        day = quote(log.model.day)
        [(first, last, has_nulls)] = connection.execute(
            f"select min({day})::varchar, max({day})::varchar, count({day}) < count(*) from {log.rows}"
        ).fetchall()
        on_days = "true" if has_nulls else f"{day} between {literal(first)} and {literal(last)}"
    same = " and ".join(f"kept.{name} is not distinct from logged.{name}" for name in map(quote, log.key))
    return (
        f"select {ROW} from (from {files} where {on_days}) as kept semi join {log.rows} as logged on {same}"
    )


def write_changes(
    connection: DuckDBPyConnection, log: ChangeLog, last: PublishedTable, old: Path, folder: Path
) -> list[Part] | None:
    """Adds a part with the changed rows. None if the mart is better written whole.

    Small parts are merged into the new one, so parts double in size and a row is rewritten only a few times.
    """
    if last.parts[0].rows <= SMALL_ROWS:
        return None
    relation = log.warehouse.relation(log.model.layer, log.model.table)
    [(size, expected)] = connection.execute(
        f"select (select count(*) from {log.current_rows}), (select count(*) from {relation})"
    ).fetchall()
    kept = list(last.parts)
    while kept and kept[-1].rows <= max(2 * size, SMALL_ROWS):
        size += kept.pop().rows
    if not kept:
        return None
    merged, first = last.parts[len(kept) :], kept[-1].first + kept[-1].rows
    replaced = _replaced_rows(connection, log, read_parquet([old / part.name for part in last.parts]))
    connection.execute(
        f"create or replace temp table _gone as from {read_parquet([old / GONE])} union {replaced}"
    )
    gone = copy(connection, f"from _gone where {ROW} < {first} order by 1", folder / GONE)
    select = f"select {storable(last.columns)} from {log.current_rows}"
    if merged:
        files = read_parquet([old / part.name for part in merged])
        select = f"select * exclude ({ROW}) from {files} anti join _gone using ({ROW}) union all {select}"
    order = f" order by {quote(log.model.day)}" if log.model.day else ""
    added = _write_part(connection, f"from ({select}){order}", first, folder)
    connection.execute("drop table _gone")
    # The counts differ if someone has edited the table by hand.
    if gone > first * _MOST_GONE or first - gone + added.rows != expected:
        (folder / added.name).unlink()
        return None
    for part in kept:
        (folder / part.name).hardlink_to(old / part.name)
    return [*kept, added]
