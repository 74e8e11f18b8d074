"""Presents a file of any format to DuckDB as rows of `_line`, `_raw` (JSON text) and `_reject`."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from json.encoder import encode_basestring as quoted
from typing import IO

from headrace_assets.lake.reading.code_pages import code_page
from headrace_assets.lake.reading.engine import Engine, handle
from headrace_assets.lake.reading.json_text import json_rows, looks_like_json
from headrace_assets.lake.reading.rows import UNREADABLE, Row, checked, too_long
from headrace_assets.lake.reading.table_text import IsDeclared, table_rows
from headrace_assets.lake.reading.unpacking import BLOCK_BYTES, check_size, head_of, size_of
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import Source
from headrace_resources.duckdb_sql import literal
from headrace_resources.errors import BadFileError

_HEAD_BYTES = 2**16
# Python and Arrow accept a few things that DuckDB does not, such as half of a surrogate pair.
_INVALID = f"if(json_valid(_raw), null, '{UNREADABLE}not valid JSON')"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"\x1f\x8b": "compressed twice",
    b"Obj\x01": "an Avro file",
    b"%PDF": "a PDF",
}


@dataclass(frozen=True)
class Records:
    sql: str
    # The line and last cell of a table's last row, if no newline follows to show that the cell is whole.
    open_end: tuple[int, str] | None = None


def json_lines(file: IO[bytes]) -> Records:
    """With no Python for each row. DuckDB raises at a line that is not one JSON value."""
    return Records(f"""
        select ordinality as _line, json::varchar as _raw, null::varchar as _reject
        from read_ndjson_objects({handle(file)}, compression = 'uncompressed') with ordinality""")


def is_every_line(file: IO[bytes], rows: int, row_bytes: int) -> bool:
    """Whether no blank line, which `json_lines` skips without counting, comes before a row."""
    size = size_of(file)
    file.seek(max(0, size - 1024))
    tail = file.read()
    after_last_row = tail[len(tail.rstrip()) :]
    if row_bytes + rows - 1 == size - len(after_last_row):
        return True
    file.seek(0)
    newlines = sum(block.count(b"\n") for block in iter(lambda: file.read(BLOCK_BYTES), b""))
    return newlines - after_last_row.count(b"\n") == rows - 1


def lake_rows(file: IO[bytes]) -> Records:
    return Records(f"""
        select _line, _raw, if(starts_with(_reject, '{UNREADABLE}'), _reject, {_INVALID}) as _reject
        from read_parquet({handle(file)})""")


def _parquet(file: IO[bytes], engine: Engine, limits: Limits) -> Records:
    [(size, columns)] = engine.rows(f"""
        select coalesce(sum(total_uncompressed_size), 0), count(distinct column_id)
        from parquet_metadata({handle(file)})""")
    check_size(size, size_of(file), limits)
    if columns > limits.max_columns:
        raise BadFileError(f"it has more than {limits.max_columns:,} columns (limits.max_columns)")
    return Records(f"""
        select row_number() over () as _line, if(fits, text, left(text, 2000)) as _raw,
            if(fits, null, {literal(UNREADABLE + too_long(limits))}) as _reject
        from (
            select text, strlen(text) <= {limits.max_row_bytes} as fits
            from (select to_json("a row")::varchar as text from read_parquet({handle(file)}) as "a row")
        )""")


@contextmanager
def _spooled(rows: Iterable[Row], encoding: str, limits: Limits) -> Iterator[tuple[str, Row]]:
    """SQL that reads the rows, and the last of them."""
    with tempfile.TemporaryFile() as spool:
        row, line, longest = Row(0, ""), 0, 0
        for found in rows:
            row = checked(found, encoding, limits)
            line = max(row.line, line + 1)  # Rows that share a line are known by position.
            problem = quoted(row.problem) if row.problem else "null"
            entry = f'{{"_line":{line},"_raw":{quoted(row.text)},"problem":{problem}}}\n'.encode()
            longest = max(longest, spool.write(entry))
        sql = f"""
            select _line, _raw, coalesce(problem, {_INVALID}) as _reject
            from read_json(
                {handle(spool)}, format = 'newline_delimited', maximum_object_size = {longest + BLOCK_BYTES},
                columns = {{_line: 'bigint', _raw: 'varchar', problem: 'varchar'}}
            )"""
        yield sql, row


@contextmanager
def any_format(
    file: IO[bytes], source: Source, is_declared: IsDeclared, engine: Engine, limits: Limits
) -> Iterator[Records]:
    head = head_of(file, _HEAD_BYTES)
    if head.startswith(b"PAR1"):
        yield _parquet(file, engine, limits)
        return
    for magic, name in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise BadFileError(f"it is {name}; land it as JSON, CSV or Parquet, plain, gzip or zstd")
    encoding = source.encoding or json.detect_encoding(head)
    start = head.decode(encoding, "replace").lstrip("\ufeff")
    is_json = looks_like_json(start)
    if not is_json and re.search("[\0-\x08]", start.partition("\n")[0].replace(source.delimiter or ",", "")):
        raise BadFileError("neither text nor Parquet")
    if encoding == "utf-8" and not (is_json or source.encoding):
        encoding = code_page(file)

    with open(file.fileno(), encoding=encoding, errors="surrogateescape", closefd=False) as stream:
        stream.seek(0)
        rows = (
            json_rows(stream, limits)
            if is_json
            else table_rows(stream, source.delimiter, is_declared, limits)
        )
        with _spooled(rows, encoding, limits) as (sql, last):
            file.seek(max(0, size_of(file) - 4))
            if is_json or last.problem or not last.line or file.read().rstrip(b"\0").endswith((b"\n", b"\r")):
                yield Records(sql)
            else:
                yield Records(sql, (last.line, list(json.loads(last.text).values())[-1]))
