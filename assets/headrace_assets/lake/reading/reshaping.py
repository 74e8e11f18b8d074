"""Makes several rows of one: the records of an API's page, and the cells of a wide table."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import orjson

from headrace_assets.lake.reading import arrays
from headrace_assets.lake.reading.fields import Fields
from headrace_assets.lake.reading.rows import CutRows
from headrace_assets.lake.reading.spellings import MISSING
from headrace_resources.field_names import normal

Record = dict[str, Any]
# The rows that take a row's place, or None if it stays as it is.
Reshape = Callable[[Record], list[Record] | None]

_USUAL_LISTS = {"data", "results", "records", "rows", "batch", "value", "edges", "nodes", "orders", "events"}
_OF_A_PAGE = {*_USUAL_LISTS, "object", "url"}
_DEEPEST_LIST = 3
# Numbers stay as they were written.
_decode = json.JSONDecoder(
    parse_float=orjson.Fragment, parse_int=orjson.Fragment, parse_constant=orjson.Fragment
).decode


def _is_a_record(forms: list[Fields], row: Record) -> bool:
    own = (key for key, value in row.items() if not isinstance(value, list) and normal(key) != "data")
    return any(normal(key) == "id" or any(fields.shows_a_record(key) for fields in forms) for key in own)


def _lists(forms: list[Fields], row: Record, depth: int = 1) -> Iterator[tuple[str, list[Record]]]:
    """Its lists of objects, less those that are part of a record."""
    for key, value in () if _is_a_record(forms, row) else row.items():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            yield key, [item["node"] if key == "edges" and item.get("node") else item for item in value]
        elif isinstance(value, dict) and depth < _DEEPEST_LIST:
            yield from _lists(forms, value, depth + 1)


def listed_records(forms: list[Fields], row: Record) -> list[Record] | None:
    """The records of a page, which is an object with no key of its own around a list of them."""

    def declared(record: Record) -> int:
        return sum(any(fields.is_declared(key) for fields in forms) for key in record)

    def holds_records(key: str, items: list[Record]) -> bool:
        if any(fields.fills_a_column(key) for fields in forms):
            return False
        if items and forms:
            return declared(items[0]) > declared(row)
        # An empty list, or one for a source that is not yet declared, has only its name to go by.
        return key in _USUAL_LISTS and not declared({name: row[name] for name in row.keys() - _OF_A_PAGE})

    return max(
        (items for key, items in _lists(forms, row) if holds_records(key, items)), key=len, default=None
    )


def unpivoted(patterns: dict[str, str], row: Record) -> list[Record] | None:
    """A row for each filled field whose name fits a pattern. Each keeps that field, and no other such."""
    rest: Record = {}
    found = []

    def is_taken(path: str, value: Any, field: Record) -> bool:
        for name, pattern in patterns.items():
            if match := re.fullmatch(pattern, path):
                found.append((value, field | match.groupdict() | {name: value}))
                return True
        return False

    for key, value in row.items():
        if isinstance(value, dict):
            rest[key] = {k: v for k, v in value.items() if not is_taken(f"{key}.{k}", v, {key: {k: v}})}
        elif not is_taken(key, value, {key: value}):
            rest[key] = value
    filled = [rest | field for value, field in found if str(value).lower() not in {"", *MISSING}]
    # A row from the lake has been through here, and stays as it is.
    return None if len(found) == 1 and found[0][1].keys() <= row.keys() else filled or None


@dataclass
class Reshaper:
    """Reshapes a file's pieces in turn. Rows that come from one line are numbered by position."""

    reshape: Reshape
    _last_line: int = 0

    def _texts(self, raw: str) -> list[str] | None:
        with suppress(ValueError, RecursionError, orjson.JSONEncodeError):
            row = _decode(raw)
            if isinstance(row, dict) and (records := self.reshape(row)) is not None:
                return [orjson.dumps(record).decode() for record in records]
        return None

    def changes(self, rows: CutRows) -> bool:
        """Whether the piece needs reshaping, to judge by its first readable row."""
        first = arrays.where(rows.rejects.is_null()[:100])[:1]
        return bool(self._last_line or any(self._texts(rows.raw[at].as_py()) is not None for at in first))

    def applied(self, rows: CutRows) -> CutRows:
        lines, texts, rejects = [], [], []
        given = (values.to_pylist() for values in (rows.lines, rows.raw, rows.rejects))
        for line, raw, reject in zip(*given, strict=True):
            records = None if reject else self._texts(raw)
            for text in [raw] if records is None else records:
                self._last_line = max(line, self._last_line + 1)
                lines.append(self._last_line)
                texts.append(text)
                rejects.append(reject)
        return CutRows(arrays.integers(lines), arrays.texts(texts), arrays.texts(rejects))


def without_pages(everything: Iterator[CutRows], forms: list[Fields]) -> Iterator[CutRows]:
    """A file's rows, with each page's records in its place."""
    reshaper = Reshaper(lambda row: listed_records(forms, row))
    for rows in everything:
        records = reshaper.applied(rows) if not rows.is_table and reshaper.changes(rows) else rows
        if len(records.raw):
            yield records
