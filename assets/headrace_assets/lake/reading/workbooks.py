"""Cuts the sheets of an Excel workbook into rows."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date, time
from functools import cache
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from headrace_assets.lake.reading import tables
from headrace_assets.lake.reading.rows import Row, as_json, check_width
from headrace_assets.lake.reading.tables import PADDING, IsDeclared
from headrace_assets.lake.reading.unpacking import blocks
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError

_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_SHARED_TEXT = re.compile(rb"(?s)<(?:\w+:)?si(?:/>|>.*?si>)")
_SHARING_CELL = re.compile(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<')
_CELL_BYTES = 32
_TOO_LARGE = "the workbook needs more memory than limits.memory_mb allows; save it as CSV"


def _checked(archive: ZipFile, limits: Limits) -> IO[bytes]:
    """A copy in which an error such as #DIV/0! is text, since Calamine would give it as an empty cell."""
    copy, text_sizes, uses = io.BytesIO(), list[int](), Counter[bytes]()
    with ZipFile(copy, "w") as target:
        for member in archive.infolist():
            content = b"".join(blocks(archive.open(member)))
            width = height = 0
            for found in _FILLED_CELL.finditer(content):
                width, height = max(width, _column_number(found[1])), max(height, int(found[2]))
            # A sheet is held whole, as a grid that reaches to its furthest cell.
            if width * height * _CELL_BYTES > limits.memory_mb * 2**20:
                raise BadFileError(_TOO_LARGE)
            text_sizes += (len(found[0]) for found in _SHARED_TEXT.finditer(content))
            uses.update(_SHARING_CELL.findall(content))
            target.writestr(member.filename, re.sub(rb'(c r="\w+"[^<>]* t=)"e"', rb'\1"str"', content))
    # A text is stored once, but held once for each cell that has it.
    if sum(size * uses[b"%d" % at] for at, size in enumerate(text_sizes)) > limits.memory_mb * 2**20:
        raise BadFileError(_TOO_LARGE)
    return copy


@cache
def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))


def _cell(value: Any) -> Any:
    """A fraction stays a number, so that it is never ambiguous. Excel shows 15 digits of it."""
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e15):
        return float(f"{value:.15g}")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bool):
        return value
    text = str(int(value) if isinstance(value, float) else value).strip(PADDING)
    return "" if text == tables.EMPTY_CELL else text


def _filled_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """A cell that is merged downwards gives its value to each of its rows."""
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, right) in sheet.merged_cell_ranges or ():
        if column == right:
            merged.setdefault(top, []).append((column - left, bottom))
    carried: dict[int, tuple[Any, int]] = {}
    for row, values in enumerate(sheet.iter_rows() if sheet.start else ()):
        cells = list(map(_cell, values))
        if any(cell != "" for cell in cells):
            carried |= {at: (cells[at], last) for at, last in merged.get(row, ()) if 0 <= at < len(cells)}
            for at, (value, last) in carried.items():
                cells[at] = value if row <= last else cells[at]
            yield row + 1, cells


def _header(sheet: Any, source: Source, is_declared: IsDeclared) -> tuple[int, int, list[str]]:
    """How many declared fields it names, its row and its cells."""
    head = list(islice(_filled_rows(sheet), tables.ROWS_SEARCHED_FOR_HEADER))
    rows = [list(map(str, cells)) for _, cells in head]
    scores = list(tables.header_scores(rows, is_declared))
    if not scores:
        return -1, 0, []
    at = scores.index(max(scores))
    if source.header and not tables.is_header_of(rows[at], source.header):
        return 1, 0, source.header + [""] * (len(rows[at]) - len(source.header))
    return scores[at][0], head[at][0], rows[at]


def workbook_rows(file: IO[bytes], source: Source, is_declared: IsDeclared, limits: Limits) -> Iterator[Row]:
    archive = ZipFile(file)
    if 2 * sum(member.file_size for member in archive.infolist()) > limits.memory_mb * 2**20:
        raise BadFileError(_TOO_LARGE)
    copy = _checked(archive, limits)
    copy.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(copy)
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if source.sheet and source.sheet not in book.sheet_names:
            raise BadFileError(f"it has no sheet named {source.sheet}")
        names = [source.sheet] if source.sheet else shown
        headers = {
            name: _header(book.get_sheet_by_name(name, load_merged_cells=True), source, is_declared)
            for name in names
        }
    except CalamineError as error:
        raise BadFileError("truncated or damaged workbook", values=str(error)) from None
    most = max((declared for declared, _, _ in headers.values()), default=-1)
    if is_declared and most == 0:
        raise BadFileError("no row of a visible sheet is a header that names a declared field")
    chosen = [name for name, (declared, _, _) in headers.items() if 2 * declared >= max(most, 0)]
    if is_declared and len({frozenset(filter(is_declared, headers[name][2])) for name in chosen}) > 1:
        raise BadFileError(
            f"the sheets {' and '.join(chosen)} name different fields; set the source's `sheet`"
        )
    before = line = 0
    for name in chosen if is_declared else chosen[:1]:
        _, header_row, header = headers[name]
        check_width(len(header), limits)
        for row, cells in _filled_rows(book.get_sheet_by_name(name, load_merged_cells=True)):
            if row > header_row and cells != header:
                kept = zip(tables.unique(header), header, cells, strict=False)
                line = before + row
                yield Row(line, as_json({key: cell for key, given, cell in kept if given or cell != ""}))
        before = line
