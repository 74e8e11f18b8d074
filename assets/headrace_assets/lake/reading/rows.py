"""A row as it is cut from a text file, before any typing."""

import re
from typing import NamedTuple

from headrace_resources.config.limits import Limits

# Begins the reason of a reject that no column setting can mend.
UNREADABLE = "unreadable row: "
_UNDECODED = re.compile("[\ud800-\udfff]")
_KEPT_OF_A_LONG_ROW = 2000


class Row(NamedTuple):
    line: int
    # A JSON object, unless there is a problem.
    text: str
    problem: str | None = None


def too_long(limits: Limits) -> str:
    return f"longer than {limits.max_row_bytes:,} bytes (limits.max_row_bytes)"


def checked(row: Row, encoding: str, limits: Limits) -> Row:
    """Applies the rules that hold for every text format."""
    line, text, problem = row
    if not text.isascii() and _UNDECODED.search(text):
        text = _UNDECODED.sub("\ufffd", text)
        problem = f"not {encoding} text; if the file has another encoding, set the source's `encoding`"
    if len(text) * 4 > limits.max_row_bytes and len(text.encode()) > limits.max_row_bytes:
        text, problem = text[:_KEPT_OF_A_LONG_ROW], too_long(limits)
    return Row(line, text, problem and UNREADABLE + problem)
