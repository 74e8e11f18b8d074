"""Cuts a Parquet file into rows, after measuring how large they are.

Parquet stores a repeated value once, so a few hundred bytes can stand for gigabytes of rows.
"""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from headrace_assets.lake.reading.rows import MOST_BATCH_ROWS, PIECE_BYTES, CutRows, check_width, checked
from headrace_assets.lake.reading.to_json import to_json
from headrace_assets.lake.reading.unpacking import BLOCK_BYTES, Budget
from headrace_resources.errors import BadFileError

# A row group that can grow by no more than this is not worth measuring.
_HARMLESS_GROWTH = 16
_USUAL_NAME_BYTES = 100
# Values that are stored as changes to the one before can only be measured by decoding them.
_DECODED_AT_ONCE = 16

_opened = partial(ParquetFile, pre_buffer=False, buffer_size=BLOCK_BYTES, coerce_int96_timestamp_unit="us")


def _dictionaries(values: Any) -> Iterator[Any]:
    if pa.types.is_dictionary(values.type):
        yield values
    elif isinstance(values.type, pa.BaseExtensionType):
        yield from _dictionaries(values.storage)
    elif pa.types.is_struct(values.type):
        for member in values.flatten():
            yield from _dictionaries(member)
    elif pa.types.is_nested(values.type):
        yield from _dictionaries(values.values)


class _RowGroup:
    def __init__(self, file: IO[bytes], metadata: Any, number: int) -> None:
        self._file, self._metadata, self._number = file, metadata, number
        self._group = metadata.row_group(number)
        self._chunks = list(map(self._group.column, range(self._group.num_columns)))

    def _read(self, columns: list[int], rows: int, *, as_dictionaries: bool) -> Iterator[Any]:
        parquet = _opened(
            self._file,
            metadata=self._metadata,
            read_dictionary=columns if as_dictionaries else None,
            arrow_extensions_enabled=False,
        )
        batches = parquet.reader.iter_batches(rows, [self._number], columns, use_threads=False)
        return (batch.to_struct_array() for batch in batches)

    def _dictionary_sizes(self, columns: list[int]) -> Iterator[int]:
        first_row = next(self._read(columns, 1, as_dictionaries=True))
        at_most = 0
        for column, found in zip(columns, _dictionaries(first_row), strict=False):
            chunk, longest = self._chunks[column], pc.max(pc.binary_length(found.dictionary)).as_py()
            # An empty list in the first row comes without its dictionary.
            at_most += chunk.num_values * (chunk.total_uncompressed_size if longest is None else longest)
        if at_most <= _HARMLESS_GROWTH * self._group.total_byte_size:
            return
        for rows in self._read(columns, 8 * MOST_BATCH_ROWS, as_dictionaries=True):
            for found in _dictionaries(rows):
                yield pc.sum(pc.binary_length(found.dictionary).take(found.indices)).as_py() or 0

    def sizes(self) -> Iterator[int]:
        """Parts of its size once decoded, the cheapest to learn first."""
        yield self._group.total_byte_size
        in_dictionaries, as_changes = [], []
        for column, chunk in enumerate(self._chunks):
            name_bytes = max(0, len(chunk.path_in_schema) - _USUAL_NAME_BYTES)
            yield chunk.num_values * (max(1, self._metadata.schema.column(column).length) + name_bytes)
            if chunk.physical_type == "BYTE_ARRAY" and "DELTA_BYTE_ARRAY" in chunk.encodings:
                as_changes.append(column)
            elif chunk.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in way for way in chunk.encodings):
                in_dictionaries.append(column)
        if in_dictionaries:
            yield from self._dictionary_sizes(in_dictionaries)
        if as_changes:
            decoded = self._read(as_changes, _DECODED_AT_ONCE, as_dictionaries=False)
            yield from (rows.get_total_buffer_size() for rows in decoded)


def _batch_rows(file: IO[bytes], metadata: Any, number: int, budget: Budget) -> int:
    """How many of a row group's rows to decode at once. Its size is spent from the budget."""
    before, rows = budget.spent, metadata.row_group(number).num_rows
    for size in _RowGroup(file, metadata, number).sizes() if rows else ():
        budget.spend(size)
    return int(min(max(1, PIECE_BYTES * rows // max(1, budget.spent - before)), MOST_BATCH_ROWS))


def parquet_rows(file: IO[bytes], budget: Budget) -> Iterator[CutRows]:
    done = 0
    try:
        parquet = _opened(file)
        check_width(parquet.metadata.num_columns, budget.limits)
        sizes = [_batch_rows(file, parquet.metadata, at, budget) for at in range(parquet.num_row_groups)]
        for number, size in enumerate(sizes):
            for batch in parquet.iter_batches(size, [number], use_threads=False):
                raw = to_json(batch.to_struct_array())
                yield CutRows(pa.arange(done + 1, done + len(raw) + 1), *checked(raw, None, budget.limits))
                done += len(raw)
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the content's.
            raise
        raise BadFileError("truncated or damaged Parquet", values=str(error).splitlines()[0]) from None
