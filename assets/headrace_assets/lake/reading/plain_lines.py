"""Parses clean JSON Lines with Arrow, which gives every key, type and value in one pass."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from headrace_assets.lake.reading.fields import FieldPath
from headrace_assets.lake.reading.unpacking import BLOCK_BYTES, size_of
from headrace_resources.config.limits import Limits

# Inferring takes memory in the square of its input when ids are used as keys, and stack for each level.
_MOST_INFERRED_BYTES = 2**15
_MOST_BRACKETS = 200
_MOST_FIELDS = 400
_FIRST_BYTES = 2**12


class NotPlainError(Exception):
    """The file needs the thorough reader."""


def require(condition: object) -> None:
    if not condition:
        raise NotPlainError


def all_of(flags: Any) -> bool:
    """Nulls do not count."""
    return bool(pc.all(flags, min_count=0).as_py())


def parse(text: bytes | memoryview, schema: Any = None) -> Any:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=2 * BLOCK_BYTES)
    parsing = pyarrow.json.ParseOptions(
        schema, unexpected_field_behavior="infer" if schema is None else "error"
    )
    return pyarrow.json.read_json(pa.BufferReader(text), reading, parsing)


@dataclass(frozen=True)
class Batch:
    lines: Any
    # The values at each path, objects too.
    values: dict[FieldPath, Any]
    has_escapes: bool


def _without_guesses(kind: Any) -> Any:
    """Arrow takes some text for times."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_guesses(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_guesses(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _size(kind: Any) -> int:
    return 1 + sum(_size(kind.field(at).type) for at in range(kind.num_fields))


def _by_path(fields: Any, columns: list[Any], at: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for field, values in zip(fields, columns, strict=True):
        yield (*at, field.name), values
        if pa.types.is_struct(field.type):
            yield from _by_path(field.type, values.flatten(), (*at, field.name))


def as_array(text: bytes | memoryview) -> Any:
    """One string, not copied. `pa.array` would import pandas, which takes a second."""
    offsets = pa.py_buffer(struct.pack("2i", 0, len(text)))
    return pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(text)])


def _whole_lines(file: IO[bytes], size: int) -> bytes:
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(BLOCK_BYTES))  # Found first, since joining two reads would copy both.
    file.seek(start)
    text = file.read(size)
    require(text.endswith(b"\n") or file.tell() == size_of(file))
    return text


class Parser:
    """Learns a file's schema as it goes. Starting from that of a similar file spares most of the learning."""

    def __init__(self, limits: Limits, schema: Any = None) -> None:
        self._limits, self.schema = limits, pa.schema([]) if schema is None else schema
        # The paths that are known to be in this file, even if only with nulls.
        self.learned: set[FieldPath] = set()

    def _learn(self, text: bytes) -> None:
        require(len(text) <= _MOST_INFERRED_BYTES)
        brackets = max(line.count(b"{") + line.count(b"[") for line in text.split(b"\n"))
        require(brackets <= min(_MOST_BRACKETS, self._limits.max_depth))
        table = parse(text)
        self.learned.update(path for path, _ in _by_path(table.schema, table.columns))
        found = pa.schema(_without_guesses(pa.struct(table.schema)))
        self.schema = pa.unify_schemas([self.schema, found], promote_options="permissive")
        require(0 < len(self.schema) <= self._limits.max_columns)
        require(_size(pa.struct(self.schema)) <= _MOST_FIELDS)

    def _tables(self, text: bytes, start: int, end: int) -> list[Any]:
        require(end > start)
        part = memoryview(text)[start:end]
        with suppress(pa.ArrowInvalid):  # Most likely a field that is new to the schema.
            return [parse(part, self.schema)]
        middle = max(text.rfind(b"\n", start, (start + end) // 2), text.find(b"\n", start, end))
        if len(part) > _MOST_INFERRED_BYTES and middle > start:
            return self._tables(text, start, middle) + self._tables(text, middle + 1, end)
        self._learn(bytes(part))
        return [parse(part, self.schema)]

    def _batch(self, text: bytes) -> Batch:
        end = len(text) - text.endswith(b"\n")
        table = pa.concat_tables(self._tables(text, 0, end), promote_options="permissive")
        # The parser has refused all that is not UTF-8.
        lines = pc.split_pattern(as_array(memoryview(text)[:end]), "\n").values
        # Together these prove that each line is one object.
        if not all_of(pc.ends_with(lines, "}")):
            lines = pc.ascii_rtrim(lines, "\r")
            require(all_of(pc.ends_with(lines, "}")))
        require(len(lines) == len(table) and all_of(pc.starts_with(lines, "{")))
        require(pc.max(pc.binary_length(lines)).as_py() <= self._limits.max_row_bytes)
        return Batch(lines, dict(_by_path(table.schema, table.columns)), has_escapes=b"\\" in text)

    def batches(self, file: IO[bytes], batch_bytes: int) -> Iterator[Batch]:
        """Raises NotPlainError or an ArrowException at a line that is blank, broken or past a limit."""
        file.seek(0)
        head = _whole_lines(file, _FIRST_BYTES)
        if not len(self.schema):
            self._learn(head)
        file.seek(0)
        while (left := size_of(file) - file.tell()) > 0:
            batch = self._batch(_whole_lines(file, min(left, batch_bytes)))
            # A path with no value may be null here, or be known only from the other file.
            if any(values.null_count == len(values) for values in batch.values.values()):
                self._learn(head)
            yield batch
