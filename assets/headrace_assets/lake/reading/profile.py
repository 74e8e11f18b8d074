"""Sums up a file's fields for the drift check. It holds no values, so there is nothing in it to erase."""

import re
from typing import Any, NamedTuple

from headrace_assets.lake.reading.fields import FieldPath

MOST_FIELDS = 200
# Any other name may be an id, an address or a token that is used as a key.
PLAIN_NAME = re.compile(r"(?=.{0,40}$)[^\d@]*\d?[^\d@]*")
MONGO_TYPES = {"$date": "date", "$timestamp": "date", "$undefined": None}


class SeenField(NamedTuple):
    path: FieldPath
    # The column that reads it; empty if it is undeclared.
    column: str
    types: list[str]
    first_line: int
    rows: int


def wrapped_type(key: str) -> str | None:
    """The type of an object with this first key."""
    plain = "number" if key.startswith("$number") else "text" if key.startswith("$") else "object"
    return MONGO_TYPES.get(key, plain)


def fields_in(profile: dict[str, Any]) -> list[SeenField]:
    return [SeenField(tuple(path), *rest) for path, *rest in profile.get("fields", [])]
