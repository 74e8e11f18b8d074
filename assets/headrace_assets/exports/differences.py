"""Compares the rows that an export selects with those that its destination holds, in a local DuckDB."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from headrace_assets.exports.erased_rows import people_hashes
from headrace_assets.exports.selecting import Selection
from headrace_assets.exports.sent_keys import GONE, HASH, PEOPLE, ROW, SentKeys, same_key
from headrace_assets.publish.parquet_files import copy, read_parquet
from headrace_resources.duckdb_sql import quote
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import notify

PLACE = "_headrace_place"


@dataclass(frozen=True)
class NumberedRows:
    """Rows in a scratch file, numbered from 0 in the column PLACE."""

    sql: str
    count: int

    @classmethod
    def saved(cls, work: DuckDBPyConnection, select: str, file: Path) -> "NumberedRows":
        return cls(
            read_parquet([file]),
            copy(work, f"select *, row_number() over () - 1 as {PLACE} from ({select})", file),
        )


def _row(columns: Iterable[str]) -> str:
    return f"struct_pack({', '.join(f'{name} := {name}' for name in map(quote, columns))})"


def view_of(
    work: DuckDBPyConnection, name: str, file: Path, selection: Selection, *, is_bigquery: bool
) -> None:
    """A view of a saved file. BigQuery's times have a zone, where DuckDB's tables hold UTC with none."""
    source = read_parquet([file])
    columns = (
        f"{quote(column)}::timestamp as {quote(column)}"
        if is_bigquery and selection.types[column] == "TIMESTAMP"
        else quote(column)
        for column in work.sql(f"from {source}").columns
    )
    work.execute(f"create or replace view {name} as select {', '.join(columns)} from {source}")


def prepare_wanted(work: DuckDBPyConnection, selection: Selection, *, needs_key: bool) -> dict[str, str]:
    """Makes the view `wanted` from `selected`, and returns the types of the columns that are sent."""
    key, has_key = ", ".join(map(quote, selection.key)), "true"
    if needs_key:
        has_key = " and ".join(f"coalesce({quote(name)}::varchar, '') != ''" for name in selection.key)
        if keyless := work.sql(f"select count(*) from selected where not ({has_key})").fetchall()[0][0]:
            notify(f"{keyless:,} rows of {selection.model.label} have no {key}, and are not sent.")
    row_hash = f"md5_number_lower({_row(selection.sent)}::varchar)"
    work.execute(
        f"create or replace view wanted as select *, {row_hash} as {HASH} from selected where {has_key}"
    )
    repeated = f"select count(*) from (select {key} from wanted group by all having count(*) > 1)"
    if count := work.sql(repeated).fetchall()[0][0]:
        raise HeadraceError(
            f"{count:,} values of the key ({', '.join(selection.key)}) have several rows in "
            f"{selection.model.label}; change `key` or `where` so that each has one"
        )
    described = work.sql(f"select {', '.join(map(quote, selection.sent))} from wanted")
    return dict(zip(described.columns, map(str, described.types), strict=True))


def differences(
    work: DuckDBPyConnection, selection: Selection, held: str | None, folder: Path, *, resync: bool
) -> tuple[NumberedRows, NumberedRows]:
    """The rows to write, and those of `held` to delete."""
    people = people_hashes(selection.people, has_country="country" in selection.types)
    upserts = f"select {', '.join(map(quote, selection.sent))}, {HASH}, {people} as {PEOPLE} from wanted"
    deletes = f"{upserts} where false"
    if held:
        same, key = same_key(selection.key, "wanted", "held"), ", ".join(map(quote, selection.key))
        work.execute(f"create or replace table held as select {key}, {HASH}, {PEOPLE} from {held}")
        deletes = f"from held anti join wanted on {same}"
        if not resync:
            upserts += f" anti join held on {same} and wanted.{HASH} = held.{HASH}"
    return NumberedRows.saved(work, upserts, folder / "upserts"), NumberedRows.saved(
        work, deletes, folder / "deletes"
    )


def as_key_file(sent: SentKeys, upserts: str, deletes: str) -> str:
    """The select for the file that records these changes."""
    key = ", ".join(map(quote, sent.record.key))
    row = f", {_row(sent.record.columns)} as {ROW}" if sent.keeps_rows else ""
    return (
        f"select {key}, {HASH}, {PEOPLE}, false as {GONE}{row} from {upserts} "
        f"union all by name select {key}, {PEOPLE}, true as {GONE} from {deletes}"
    )
