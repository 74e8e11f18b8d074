"""Cuts CSV and TSV text into rows, each a JSON object of header to cell."""

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

from headrace_assets.lake.reading.rows import Row, too_long
from headrace_resources.config.limits import Limits
from headrace_resources.errors import BadFileError

_DELIMITERS = ",;\t|"
_LINES_SEARCHED_FOR_HEADER = 100
_PADDING = " \t\r\n\xa0\ufeff\x1a"
# How mongoexport writes an id in CSV.
_OBJECT_ID = re.compile(r'^ObjectId\("?([0-9a-f]{24})"?\)$')
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.I)
_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# Rows are bounded by `limits.max_row_bytes` instead.
csv.field_size_limit(2**31 - 1)


# Tells whether a header names a declared field; None while there is no declaration yet.
IsDeclared = Callable[[str], bool] | None


class _Record(NamedTuple):
    line: int
    text: str
    cells: list[str]
    problem: str | None = None


def _lines(stream: IO[str], limits: Limits) -> Iterator[str]:
    while line := stream.readline(limits.max_row_bytes + 2):
        rest = line
        while len(rest) > limits.max_row_bytes and not rest.endswith("\n"):
            rest = stream.readline(limits.max_row_bytes + 2)
        yield line if rest is line else line + "\n"


def _records(lines: Iterable[str], delimiter: str, limits: Limits) -> Iterator[_Record]:
    """Leaves out empty rows. A stray quote spoils its own line only."""
    source, again, number = iter(lines), deque[str](), 1
    taken: list[str] = []

    def feed() -> Iterator[str]:
        size = 0
        while line := again.popleft() if again else next(source, ""):
            size = size + len(line) if taken else len(line)
            taken.append(line)
            if size > limits.max_row_bytes:
                return
            yield line

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        problem = None
        try:
            cells = next(reader)
        except (csv.Error, StopIteration):
            if not taken:
                return
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
            if len(taken[0]) > limits.max_row_bytes:
                cells, problem = [], too_long(limits)
            elif taken[0].count('"') % 2:
                cells, problem = [], "a quote is not closed"
            else:  # Such as a space after a closing quote.
                cells = next(csv.reader(taken, delimiter=delimiter, skipinitialspace=True))
        cells = [cell.strip(_PADDING) for cell in cells]
        if problem or any(cells):
            yield _Record(number, "".join(taken), cells, problem)
        number += len(taken)
        taken.clear()


def _header(
    head: list[str], delimiters: str, is_declared: IsDeclared, limits: Limits
) -> tuple[str, _Record] | None:
    """The row that names most declared fields; failing that, the first one that fills the usual width."""
    best, best_score = None, (0, False, 0)
    for delimiter in delimiters:
        records = [record for record in _records(head, delimiter, limits) if record.cells]
        widths = Counter(len(record.cells) for record in records)
        for record in records:
            names = set(record.cells[: limits.max_columns]) - {""}
            width = len(record.cells)
            is_full = len(names) > max(1, width / 2)
            score = (sum(map(is_declared, names)) if is_declared else 0, is_full, widths[width] * width)
            if score > best_score:
                best, best_score = (delimiter, record), score
    return best


def _unique(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, name in enumerate(header, 1):
        names[name if name and name not in names else f"{name or 'column'} ({position})"] = None
    return list(names)


def table_rows(
    stream: IO[str], delimiter: str | None, is_declared: IsDeclared, limits: Limits
) -> Iterator[Row]:
    filled = (line for line in _lines(stream, limits) if line.strip())
    head = [line[: 2**18] for line in islice(filled, _LINES_SEARCHED_FOR_HEADER)]
    if not head:
        return
    if not (found := _header(head, delimiter or _DELIMITERS, is_declared, limits)):
        raise BadFileError("neither JSON, Parquet nor a table with a header")
    delimiter, header = found[0], found[1].cells
    if is_declared and not any(map(is_declared, header)):
        raise BadFileError("it is not JSON or Parquet, and no row is a header that names a declared field")
    if len(header) > limits.max_columns:
        raise BadFileError(f"it has more than {limits.max_columns:,} columns (limits.max_columns)")
    names = _unique(header)
    named = max(position for position, name in enumerate(header, 1) if name)

    stream.seek(0)
    records = _records(_lines(stream, limits), delimiter, limits)
    with suppress(StopIteration):
        while next(records).cells != header:
            pass
    for line, text, cells, problem in records:
        if cells == header:  # Files were joined.
            continue
        if not problem and (len(cells) < named or any(cells[len(header) :])):
            problem = f"{len(cells)} cells where the header has {len(header)}"
        if problem and len(cells) < named and not text.endswith("\n"):
            raise BadFileError(f"truncated: line {line}: {problem}, and the file ends there with no newline")
        if not (problem or all(cells)) and _TOTAL.fullmatch(cells[0]):
            problem = "a row of totals"
        if problem:
            yield Row(line, text.rstrip("\n"), problem)
            continue
        if "ObjectId(" in text:
            cells = [_OBJECT_ID.sub(r"\1", cell) for cell in cells]
        kept = zip(names, header, cells, strict=False)
        yield Row(line, _as_json({name: cell for name, given, cell in kept if given or cell}))
