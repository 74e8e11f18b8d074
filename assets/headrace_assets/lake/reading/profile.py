"""Sums up a file's fields for the drift check. It holds no values, so there is nothing in it to erase."""

import json
import re
from typing import Any, NamedTuple

from headrace_assets.lake.reading.fields import FieldPath
from headrace_assets.lake.reading.survey import Survey

_MOST_FIELDS = 200
# Any other name may be an id, an address or a token that is used as a key.
_NAME = re.compile(r"(?=.{0,40}$)[^\d@]*\d?[^\d@]*")
_TYPE_NAMES = {str: "text", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}
_MONGO_TYPE_NAMES = {"$date": "date", "$timestamp": "date", "$undefined": None}


class SeenField(NamedTuple):
    path: FieldPath
    # The column that reads it; empty if it is undeclared.
    column: str
    # In the file's first rows.
    types: list[str]
    first_line: int
    rows: int


def value_at(row: Any, path: FieldPath) -> Any:
    for key in path:
        row = row.get(key) if isinstance(row, dict) else None
    return row


def type_name(value: Any) -> str | None:
    if isinstance(value, dict) and (wrapper := next(iter(value), "")).startswith("$"):
        return _MONGO_TYPE_NAMES.get(wrapper, "number" if wrapper.startswith("$number") else "text")
    return None if value == "" else _TYPE_NAMES.get(type(value))


def parsed_row(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):  # DuckDB accepts a little more than Python does.
        return None


def _types_by_path(
    objects: list[Any], survey: Survey, leaves: set[FieldPath], at: FieldPath = ()
) -> dict[FieldPath, set[str]]:
    types: dict[FieldPath, set[str]] = {}
    objects = [found for found in objects if isinstance(found, dict)]
    for key in survey.keys.get(at, ()):
        values = [found.get(key) for found in objects]
        path = (*at, key)
        if path in survey.keys:
            types |= _types_by_path(values, survey, leaves, path)
        if path in leaves:
            # Only an object's type depends on what it holds.
            kinds = {
                id(value) if type(value) is dict else type(value): value for value in values if value != ""
            }
            types[path] = set(filter(None, map(type_name, kinds.values())))
    return types


def profile_of(survey: Survey, misfits: dict[str, list[int]]) -> dict[str, Any]:
    """`misfits` gives, for a column, how many values were rejected for their type, and the first line."""
    readers = {path: name for name, paths in survey.spellings.items() for path in paths}
    uses = {(*parent, key): use for parent, keys in survey.keys.items() for key, use in keys.items()}
    leaves = [path for path in uses if path in readers or path not in survey.keys]
    types = _types_by_path([parsed_row(text) for text in survey.sample], survey, set(leaves))
    seen = [
        [
            [*path[:-1], path[-1] if path in readers or _NAME.fullmatch(path[-1]) else "*"],
            readers.get(path, ""),
            sorted(types.get(path, ())),
            uses[path][0],
            max(1, uses[path][1]),  # A field that is always null is still there.
        ]
        for path in sorted(leaves, key=lambda path: (path not in readers, len(path), path))[:_MOST_FIELDS]
    ]
    return {"rows": survey.rows, "fields": seen, "misfits": misfits}


def fields_in(profile: dict[str, Any]) -> list[SeenField]:
    return [SeenField(tuple(path), *rest) for path, *rest in profile.get("fields", [])]
