"""Types a column in which every value has the same plain form. Raises NotPlainError for any other."""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_assets.lake.reading.plain_lines import all_of, as_array, require
from headrace_resources.arrow_types import ARROW_TYPES
from headrace_resources.config.sources import Column, Source

# An earlier event may be a reject.
_YEAR_2000_MICROSECONDS = 946_684_800 * 10**6
_YEAR_10000_MICROSECONDS = 253_402_300_800 * 10**6
_LEAST_EPOCH_MILLISECONDS = 10**11


def constant(text: str) -> Any:
    return as_array(text.encode())[0]


_EMPTY, _NO_TEXT = constant(""), pa.nulls(1, pa.string())[0]


def _bounds(numbers: Any) -> tuple[float, float]:
    found = pc.min_max(numbers).as_py()
    return (math.inf, -math.inf) if found["min"] is None else (found["min"], found["max"])


def _shortest(texts: Any) -> float:
    return _bounds(pc.binary_length(texts))[0]


def _matching(texts: Any, pattern: str) -> Any:
    require(all_of(pc.match_substring_regex(texts, f"^{pattern}$")))
    return texts


def _unwrapped(values: Any) -> tuple[str, Any]:
    """The form, which is an Arrow type or Mongo's wrappers around one, and the values within."""
    wrappers = ""
    while pa.types.is_struct(values.type):
        require(values.type.num_fields == 1 and values.type[0].name.startswith("$"))
        [inner] = values.flatten()
        require(inner.null_count == values.null_count)
        wrappers, values = f"{wrappers}{values.type[0].name} ", inner
    return f"{wrappers}{values.type}", values


def _times(form: str, values: Any, shortest: float, source: Source) -> Any:
    match form:
        case "string" | "$date string":
            require(shortest >= len("2026-05-04T10:00"))
            try:
                return values.cast(pa.timestamp("us", "UTC"))
            except pa.ArrowInvalid:  # They have no offset.
                require(source.time_zone == "UTC")
                return values
        case "$date $numberLong string":
            return _matching(values, r"\d+").cast(pa.int64()).cast(pa.timestamp("ms"))
        case "int64" if _bounds(values)[1] < _LEAST_EPOCH_MILLISECONDS:
            return values.cast(pa.timestamp("s"))
        case _:  # Seconds among these would be before 2000.
            require(form in ("int64", "$date int64"))
            return values.cast(pa.timestamp("ms"))


def typed(given: Any, column: Column, source: Source, has_escapes: bool) -> Any:
    kind, (form, values) = column.type, _unwrapped(given)
    shortest = _shortest(values) if form.endswith("string") else math.inf
    if shortest == 0:
        require(form == "string")
        values = pc.if_else(pc.equal(values, _EMPTY), _NO_TEXT, values)
        shortest = _shortest(values)
    match kind, form:
        case (_, "null") | ("text" | "integer", "int64") | ("boolean", "bool"):
            pass
        case "text", "string" | "$oid string":
            require(all_of(pc.equal(values, pc.utf8_trim_whitespace(values))))
            if has_escapes:  # Only they can spell half a character, or a Mongo wrapper inside text.
                values.validate(full=True)
                require(not pc.any(pc.starts_with(values, '{"$')).as_py())
        case "timestamp", _:
            values = _times(form, values, shortest, source).cast(ARROW_TYPES[kind])
            first, last = _bounds(values.cast(pa.int64()))
            require(first >= _YEAR_2000_MICROSECONDS and last < _YEAR_10000_MICROSECONDS)
        case "decimal", "int64" | "double":  # A double holds 15 digits exactly.
            values = _matching(values.cast(pa.string()), r"-?\d{1,11}(\.\d{1,4})?")
        case "decimal", "$numberDecimal string" | "$numberDouble string":
            _matching(values, r"-?\d{1,20}(\.\d{1,9})?")
        case "text" | "integer" | "decimal", "$numberLong string" | "$numberInt string":
            _matching(values, r"-?\d{1,18}")
        case _:
            require(kind == "float" and form in ("int64", "double") and all_of(pc.is_finite(values)))
    if values.type != ARROW_TYPES[kind]:
        values = values.cast(ARROW_TYPES[kind])
    return pc.utf8_lower(values) if column.lowercase and kind == "text" else values
