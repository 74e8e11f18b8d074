"""Tells a file's format by its content, and has it cut into rows."""

import codecs
import errno
import json
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from headrace_assets.lake.reading.arrays import any_of, constant
from headrace_assets.lake.reading.code_pages import code_page
from headrace_assets.lake.reading.json_text import JsonText, looks_like_json
from headrace_assets.lake.reading.parquet import parquet_rows
from headrace_assets.lake.reading.parsing import Parser
from headrace_assets.lake.reading.rows import (
    MOST_BATCH_ROWS,
    UNREADABLE,
    CutRows,
    Row,
    gathered,
)
from headrace_assets.lake.reading.table_text import table_rows
from headrace_assets.lake.reading.tables import IsDeclared
from headrace_assets.lake.reading.totals import LOOKS_LIKE_TOTALS
from headrace_assets.lake.reading.unpacking import BLOCK_BYTES, Budget, head_of
from headrace_assets.lake.routing import is_ignored
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError

_HEAD_BYTES = 2**16
_PARQUET, _ZIP = b"PAR1", b"PK\x03\x04"
# A document's length, then the type and the name of its first field.
_BSON = re.compile(rb"(?s)...[\0\1][\x01-\x13][^\0-\x1f]+\0")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"Obj\x01": "an Avro file",
    b"%PDF": "a PDF",
    b"\x6d\xe2\x99\x81": "a mongodump archive",
}


def is_binary(file: IO[bytes]) -> bool:
    """Whether its values may be missing from its bytes as text."""
    head = head_of(file, 1024)
    return head.startswith((_PARQUET, _ZIP)) or bool(_BSON.match(head))


def _cut_anew(row: Row, limits: Limits) -> list[Row]:
    """An earlier reader may have refused what is read now."""
    if row.problem == "a row of totals":
        return []
    if row.problem and row.problem.startswith(("not JSON", "not valid JSON", "not a JSON object")):
        text = f"{row.text}\n".encode()
        if not text.startswith(b"["):
            cutter = JsonText(lambda size, at: text[at : at + size], "utf-8", limits, row.line)
            rows = list(cutter.one_by_one(len(text)))
            return [row] if [found.text for found in rows if found.problem] == [row.text] else rows
    return [row]


def lake_rows(file: IO[bytes], limits: Limits) -> Iterator[CutRows]:
    """The rows as they were cut, from a lake file."""
    last = 0
    for batch in ParquetFile(file, pre_buffer=False).iter_batches(
        MOST_BATCH_ROWS, columns=["_line", "_raw", "_reject"], use_threads=False
    ):
        lines, raw, rejects = batch["_line"], batch["_raw"], batch["_reject"]
        # Only a table's rows are judged as totals, and these need judging again.
        is_table = any_of(pc.equal(rejects, constant(LOOKS_LIKE_TOTALS)))
        if not pc.any(pc.starts_with(rejects, UNREADABLE)).as_py() and lines[0].as_py() > last:
            last = lines[-1].as_py()
            yield CutRows(lines, raw, pa.nulls(len(lines), pa.string()), is_table=is_table)
            continue
        rows = []
        for line, text, reject in zip(lines.to_pylist(), raw.to_pylist(), rejects.to_pylist(), strict=True):
            problem = reject.removeprefix(UNREADABLE) if reject and reject.startswith(UNREADABLE) else None
            for row in _cut_anew(Row(line, text, problem), limits):
                rows.append(row._replace(line=(last := max(row.line, last + 1))))
        yield from gathered(rows, limits, is_table=is_table)


@dataclass(frozen=True)
class Cutter:
    source: Source
    is_declared: IsDeclared
    parser: Parser
    budget: Budget

    def _zip(self, file: IO[bytes], depth: int) -> Iterator[CutRows]:
        """Each member is a file of its own, whose lines are counted on from those of the one before."""
        limits, done = self.budget.limits, 0
        archive = ZipFile(file)
        if "xl/workbook.xml" in archive.namelist():
            from headrace_assets.lake.reading.workbooks import workbook_rows

            self.budget.spend(sum(member.file_size for member in archive.infolist()))
            yield from gathered(
                workbook_rows(file, self.source, self.is_declared, limits), limits, is_table=True
            )
            return
        if depth or {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise BadFileError("it is a zip inside a zip, or a document other than an xlsx workbook")
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            before = done
            try:
                if not is_ignored(member.filename.removeprefix("./")):
                    with self.budget.unpacked(archive.open(member), is_stream=True) as plain:
                        for rows in self.rows(plain, depth + 1):
                            yield replace(rows, lines=pc.add(rows.lines, constant(before)))
                            done = before + rows.lines[-1].as_py()
            except (BadFileError, RuntimeError) as error:  # The second is for encryption and rare methods.
                cause = f"its member '{member.filename}': {error}"
                raise BadFileError(cause, values=getattr(error, "values", "")) from None

    def _text(self, file: IO[bytes], head: bytes) -> Iterator[CutRows]:
        source, limits = self.source, self.budget.limits
        encoding = source.encoding or json.detect_encoding(head)
        start = head.decode(encoding, "replace").lstrip("\ufeff")
        if not (is_json := looks_like_json(start)):
            if re.search("[\0-\x08]", start.partition("\n")[0].replace(source.delimiter or ",", "")):
                raise BadFileError("it is not text, and in no format that is known")
            encoding = code_page(file) if encoding == "utf-8" and not source.encoding else encoding
        if is_json and codecs.lookup(encoding).name.startswith("utf-8"):
            yield from JsonText(partial(os.pread, file.fileno()), "utf-8", limits).rows(self.parser)
            return
        with open(file.fileno(), encoding=encoding, errors="surrogateescape", closefd=False) as stream:
            stream.seek(0)
            if not is_json:
                yield from table_rows(stream, source, self.is_declared, limits)
                return
            with tempfile.TemporaryFile(buffering=0) as copy:
                while text := stream.read(BLOCK_BYTES):
                    copy.write(text.encode(errors="surrogatepass"))
                yield from JsonText(partial(os.pread, copy.fileno()), encoding, limits).rows(self.parser)

    def rows(self, file: IO[bytes], depth: int = 0) -> Iterator[CutRows]:
        head = head_of(file, _HEAD_BYTES)
        for magic, name in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise BadFileError(f"it is {name}; land it as JSON, CSV, Parquet, xlsx or BSON")
        try:
            if head.startswith(_PARQUET):
                yield from parquet_rows(file, self.budget)
            elif head.startswith(_ZIP):
                yield from self._zip(file, depth)
            elif _BSON.match(head):
                from headrace_assets.lake.reading.documents import bson_rows

                yield from gathered(bson_rows(file), self.budget.limits)
            else:
                yield from self._text(file, head)
        except UnicodeError as error:
            raise BadFileError("truncated or damaged text", values=str(error)) from None
        except (BadZipFile, NotImplementedError, OSError) as error:
            # A damaged directory points before the file's start. Any other errno is the disk's fault.
            if not head.startswith(_ZIP) or getattr(error, "errno", errno.EINVAL) != errno.EINVAL:
                raise
            raise BadFileError("truncated or damaged zip or workbook", values=str(error)) from None
