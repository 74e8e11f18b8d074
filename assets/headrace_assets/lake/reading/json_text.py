"""Cuts JSON text into rows: broken JSON Lines, concatenated or indented objects, and arrays."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import IO

from headrace_assets.lake.reading.rows import Row, too_long
from headrace_assets.lake.reading.unpacking import BLOCK_BYTES, head_of
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError

# Between rows: also the marks that joined files, JSON text sequences and DOS leave there.
_GAP = re.compile(r"[\s,\ufeff\x1a]*")
_ARRAY = re.compile(r"\[\s*[{\]]")
_NOT_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*+"|[^][{}"]+')
_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}
# Only a value's end is wanted, so numbers are not converted.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len)


def may_be_json_lines(file: IO[bytes], source: Source) -> bool:
    return not source.encoding and head_of(file, 1) == b"{"


def looks_like_json(head: str) -> bool:
    """Also when the first lines are broken."""
    start = head.lstrip()
    return bool(start.startswith("{") or _ARRAY.match(start) or re.search(r'^\{"[^"]', head, re.M))


class _Cursor:
    """A place in a text stream, of which only a little is held."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream, self._held, self._at = stream, "", 0
        self.line = 1

    def peek(self, size: int) -> str:
        if self._at + size > len(self._held) and (more := self._stream.read(max(size, BLOCK_BYTES))):
            self._held, self._at = self._held[self._at :] + more, 0
        return self._held[self._at : self._at + size]

    def skip(self, size: int) -> None:
        self.line += self._held.count("\n", self._at, self._at + size)
        self._at += size

    def skip_gap(self) -> str:
        """Returns the next character, which is empty at the end."""
        while (first := self.peek(1)) and (gap := _GAP.match(self._held, self._at)) and gap.end() > self._at:
            self.skip(gap.end() - self._at)
        return first

    def take_line(self, keep: int) -> str:
        """The rest of the line, cut to about `keep` characters, with its newline if it has one."""
        parts: list[str] = []
        while piece := self.peek(4096):
            part, newline, _ = piece.partition("\n")
            self.skip(len(part + newline))
            if len(parts) * 4096 <= keep:
                parts.append(part)
            if newline:
                return "".join(parts) + newline
        return "".join(parts)


def _too_deep(limits: Limits) -> str:
    return f"nested more than {limits.max_depth} deep (limits.max_depth)"


def _value(cursor: _Cursor, limits: Limits) -> str:
    """The text of the JSON value at the cursor. Raises ValueError with the reason if there is none."""
    size = 4096
    while True:
        text = cursor.peek(size)
        try:
            return text[: _DECODER.raw_decode(text)[1]]
        except RecursionError:
            raise ValueError(_too_deep(limits)) from None
        except json.JSONDecodeError as error:
            ran_out = error.pos > size - 16 or error.msg.startswith("Unterminated")
            if len(text) < size or not ran_out:
                cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
                if text[error.pos : error.pos + 1] == "\n":
                    cause = "the line ends inside a text"
                raise ValueError(f"not JSON ({cause} at character {error.pos + 1})") from None
            if size > limits.max_row_bytes:
                raise ValueError(too_long(limits)) from None
        size = min(size * 8, limits.max_row_bytes + 32)


def _problem(text: str, limits: Limits) -> str | None:
    if not text.startswith("{"):
        return "not a JSON object"
    if text.count("{") + text.count("[") > limits.max_depth:
        depths = accumulate(_STEP[bracket] for bracket in _NOT_BRACKETS.sub("", text))
        return _too_deep(limits) if max(depths) > limits.max_depth else None
    return None


def _array(cursor: _Cursor, limits: Limits) -> Iterator[Row]:
    cursor.skip(1)
    while (first := cursor.skip_gap()) != "]":
        if not first:
            raise BadFileError(f"truncated: the JSON array is still open at line {cursor.line}")
        try:
            text = _value(cursor, limits)
        except ValueError as error:
            raise BadFileError(f"line {cursor.line}: truncated or broken JSON array: {error}") from None
        yield Row(cursor.line, text, _problem(text, limits))
        cursor.skip(len(text))
    cursor.skip(1)


def _broken(cursor: _Cursor, problem: str, limits: Limits) -> Row:
    line, lines = cursor.line, [cursor.take_line(limits.max_row_bytes)]
    size = len(lines[0])
    # An indented object goes on until the next one starts; what it holds must not pass for rows.
    while lines[0].strip() == "{" and cursor.peek(1) not in ("{", "") and size <= limits.max_row_bytes:
        lines.append(cursor.take_line(limits.max_row_bytes))
        size += len(lines[-1])
    if not lines[-1].endswith("\n"):
        raise BadFileError(f"truncated: line {line} is {problem} and the file ends there with no newline")
    return Row(line, "".join(lines).rstrip(), problem)


def json_rows(stream: IO[str], limits: Limits) -> Iterator[Row]:
    cursor = _Cursor(stream)
    arrays = cursor.skip_gap() == "["
    while first := cursor.skip_gap():
        if arrays and first == "[":
            yield from _array(cursor, limits)
            continue
        try:
            if first != "{":
                raise ValueError("not a JSON object")
            text = _value(cursor, limits)
        except ValueError as error:
            yield _broken(cursor, str(error), limits)
        else:
            yield Row(cursor.line, text, _problem(text, limits))
            cursor.skip(len(text))
