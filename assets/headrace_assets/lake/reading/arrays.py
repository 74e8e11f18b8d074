"""Small helpers on Arrow arrays.

Python values become arrays here, since `pa.array` and `pa.scalar` import pandas, which most files can spare.
"""

from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, reduce
from itertools import accumulate, groupby
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

# An array, chunked or not.
Values: TypeAlias = Any


def integers(values: Iterable[int]) -> Values:
    held = array("q", values)
    return pa.Array.from_buffers(pa.int64(), len(held), [None, pa.py_buffer(held)])


def as_strings(parts: Sequence[bytes | memoryview]) -> Values:
    """One part is not copied."""
    offsets = array("i", accumulate(map(len, parts), initial=0))
    data = parts[0] if len(parts) == 1 else b"".join(parts)
    return pa.Array.from_buffers(pa.string(), len(parts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


@lru_cache(maxsize=2**12)
def constant(value: str | int) -> Any:
    return (as_strings([value.encode()]) if isinstance(value, str) else integers([value]))[0]


def any_of(mask: Values) -> bool:
    return bool(pc.any(mask).as_py())


def is_empty(values: Values) -> bool:
    return bool(values.null_count == len(values))


def where(mask: Values) -> list[int]:
    return list(pc.indices_nonzero(mask).to_pylist()) if len(mask) else []


def only(values: Values, mask: Values) -> Values:
    """Null wherever the mask is not true."""
    return pc.if_else(mask, values, pa.nulls(1, values.type)[0])


def without(values: Values, mask: Values) -> Values:
    """Null wherever the mask is true."""
    return only(values, pc.or_kleene(pc.invert(mask), mask.is_null())) if any_of(mask) else values


def filled(values: Values) -> Values:
    """Empty text is null."""
    sizes = pc.binary_length(values)
    return only(values, sizes.cast(pa.bool_())) if pc.min(sizes).as_py() == 0 else values


def bytes_of(values: Values) -> list[Values]:
    """Of all the texts together, since one look at those is quicker than one at each text."""
    buffers = (chunk.buffers()[2] for chunk in getattr(values, "chunks", [values]))
    return [pa.Array.from_buffers(pa.int8(), data.size, [None, data]) for data in buffers if data]


def is_plain(values: Values) -> bool:
    """Whether the texts are ASCII with no space or brace."""
    spans = (pc.min_max(data).values() for data in bytes_of(values))
    return all(ord(" ") < least.as_py() and most.as_py() < ord("{") for least, most in spans)


def texts(values: Iterable[str | None]) -> Values:
    return filled(as_strings([(value or "").encode() for value in values]))


def placed(values: dict[int, str], size: int) -> Values:
    """The texts at their positions, among nulls."""
    return texts(values.values()).take(pc.index_in(pa.arange(0, size), value_set=integers(values)))


def mapped(values: Values, function: Callable[[str], str | None]) -> Values:
    """Calls the function once for each distinct text."""
    distinct = pc.unique(values.drop_null())
    return texts(map(function, distinct.to_pylist())).take(pc.index_in(values, value_set=distinct))


def matching(values: Values, pattern: str) -> Values:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def first_of(options: Iterable[Values], size: int, kind: Any = None) -> Values:
    """In each row the first that is not null."""
    given = [values for values in options if not is_empty(values)]
    return reduce(pc.coalesce, given) if given else pa.nulls(size, kind or pa.string())


def joined(*parts: Values | str, between: str = "", nulls: str = "emit_null") -> Values:
    merged: list[Any] = []
    for is_text, run in groupby(parts, lambda part: isinstance(part, str)):
        found = list(run)
        merged += [constant(between.join(found))] if is_text else found
    return pc.binary_join_element_wise(*merged, constant(between), null_handling=nulls)


def whole(values: Values) -> Values:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def as_lines(values: Values) -> memoryview:
    everything = pa.LargeListArray.from_arrays(integers([0, len(values)]), whole(values))
    return memoryview(pc.binary_join(everything, constant("\n"))[0].as_buffer())


def regrouped(lists: Values, items: Values, between: str) -> Values:
    """Joins the texts that stand for the items of each list."""
    sizes = pc.coalesce(pc.list_value_length(lists).cast(pa.int64()), constant(0))
    offsets = pa.concat_arrays([integers([0]), whole(pc.cumulative_sum(sizes))])
    grouped = pa.LargeListArray.from_arrays(offsets, whole(items))
    return only(pc.binary_join(grouped, constant(between)), lists.is_valid())


def chained(parts: Iterable[Values]) -> Values:
    arrays = list(parts)
    chunks = [chunk for part in arrays for chunk in getattr(part, "chunks", [part])]
    return pa.chunked_array(chunks, arrays[0].type)
