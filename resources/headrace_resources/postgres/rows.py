"""Reads a table's rows as lines of JSON: all of them, those after a key, or those with given keys.

The server writes the JSON, so a row has the same text however it was read.
"""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from headrace_resources.config.live import DELETED
from headrace_resources.postgres.catalogue import Table, TableColumn
from headrace_resources.postgres.connection import Connection

# A key's values, each as Postgres writes it in text.
RowKey = Sequence[str]
# Stands for a row whose key the row before it has too.
REPEATED = b"repeated\n"
# The first would have a currency sign, and the second its padding.
_CASTS = {"money": "::numeric", "character": "::text"}
# A `json` value keeps the line ends that it was written with.
_LINE = "replace(replace(row_to_json(shown.*)::text, chr(10), ' '), chr(13), ' ')"


def _shown(column: TableColumn, value: str) -> str:
    return f"{value}{_CASTS.get(column.base_type, '')} as {column.quoted}"


class TableRows:
    """Each answer is first written to a file with no name, so memory stays flat and the query ends soon."""

    def __init__(self, connection: Connection, table: Table, key: list[str]) -> None:
        self._connection, self._table = connection, table
        self._key = [table.readable_columns[name] for name in key]
        self._ordering = ", ".join(f"stored.{column.quoted}" for column in self._key)

    def _from(self, columns: Sequence[TableColumn] = ()) -> str:
        listed = ", ".join(
            _shown(column, f"stored.{column.quoted}")
            for column in columns or self._table.readable_columns.values()
        )
        return f"from {self._table.name} as stored, lateral (select {listed}) as shown"

    @contextmanager
    def _lines(self, select: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile(buffering=2**20) as file:
            self._connection.copy_lines(select, file)
            file.seek(0)
            yield file

    def everything(self) -> Iterator[bytes]:
        """As of one moment, and in key order if there is a key."""
        select = f"select {_LINE} {self._from()}"
        if self._key:
            is_first = f"row_number() over (partition by {self._ordering}) = 1"
            line = f"case when {is_first} then {_LINE} else '{REPEATED.decode().strip()}' end"
            select = f"select {line} {self._from()} order by {self._ordering}"
        with self._lines(select) as lines:
            yield from lines

    def keys(self) -> Iterator[bytes]:
        """Rows with only the key's columns, in order."""
        with self._lines(f"select {_LINE} {self._from(self._key)} order by {self._ordering}") as lines:
            yield from lines

    def after(self, last: RowKey | None, limit: int, page_bytes: int) -> Iterator[list[bytes]]:
        """The next rows in key order, a page at a time."""
        condition = "true"
        if last is not None:
            values = ", ".join(
                f"{self._connection.literal(value)}::{column.declared_type}"
                for column, value in zip(self._key, last, strict=True)
            )
            condition = f"({self._ordering}) > ({values})"
        select = f"select {_LINE} {self._from()} where {condition} order by {self._ordering} limit {limit}"
        with self._lines(select) as lines:
            while page := lines.readlines(page_bytes):
                yield page

    def with_keys(
        self, keys: Sequence[RowKey], *, tombstones: bool, page_bytes: int
    ) -> Iterator[list[bytes]]:
        """The rows as they are now. A key with no row gets a tombstone, and those come first."""
        arrays = ", ".join(
            f"{self._connection.literal(list(values))}::text[]" for values in zip(*keys, strict=True)
        )
        names = ", ".join(column.quoted for column in self._key)
        wanted = [(column, f"wanted.{column.quoted}::{column.declared_type}") for column in self._key]
        # Under citext, a key that became 'A' still equals 'a'. In the warehouse it is another record.
        matches = " and ".join(
            f'stored.{column.quoted} = {value} and stored.{column.quoted}::text collate "C" = {value}::text'
            for column, value in wanted
        )
        gone = f"select {', '.join(_shown(*pair) for pair in wanted)}, true as {DELETED}"
        select = f"""
            select coalesce(found.line, (select {_LINE} from ({gone}) as shown))
            from unnest({arrays}) as wanted ({names})
            {"left" if tombstones else ""} join lateral (
                select {_LINE} as line {self._from()} where {matches} limit 1
            ) as found on true
            order by found.line is not null
        """
        with self._lines(select) as lines:
            while page := lines.readlines(page_bytes):
                yield page
