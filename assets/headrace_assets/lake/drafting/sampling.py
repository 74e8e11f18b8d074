"""Finds a sample's fields, and tries each type on their values with the reader's own rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace_assets.lake.reading.engine import engine_for
from headrace_assets.lake.reading.fields import FieldPath, pointer
from headrace_assets.lake.reading.pipeline import explained
from headrace_assets.lake.reading.profile import parsed_row, type_name
from headrace_assets.lake.reading.records import any_format
from headrace_assets.lake.reading.unpacking import unpacked
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import Column, Source
from headrace_resources.duckdb_sql import literals
from headrace_resources.errors import BadFileError

_ROWS = 2000
# Larger or deeper objects become one json column.
_MOST_KEYS, _DEEPEST = 30, 3


@dataclass(frozen=True)
class SampledField:
    path: FieldPath
    is_always_there: bool
    is_unique: bool
    is_nested: bool
    # The share of its values that are of each kind.
    booleans: float
    numbers: float
    times: float
    has_fractions: bool
    has_long_fractions: bool
    # Such as 007, or more digits than a quantity has.
    has_codes: bool
    has_clock_times: bool
    could_be_epochs: bool
    # For each of the two styles, whether some value can only be read that way.
    decimal_marks: list[bool]
    date_orders: list[bool]


def _leaves(objects: list[dict[str, Any]], at: FieldPath = ()) -> Iterator[FieldPath]:
    for key in dict.fromkeys(key for found in objects for key in found):
        values = [found[key] for found in objects if type_name(found.get(key))]
        is_object = len(at) + 1 < _DEEPEST and all(type_name(value) == "object" for value in values)
        if is_object and 0 < len({inner for value in values for inner in value}) <= _MOST_KEYS:
            yield from _leaves(values, (*at, key))
        else:
            yield (*at, key)


def _facts(rows: str, paths: list[FieldPath], count: int) -> str:
    pointers = literals(map(pointer, paths))
    return rf"""
        with cells as (
            select place, case when not means_missing(held) then json_cell(held, kind) end as given
            from (
                select unnest(range({len(paths)})) as place,
                    unnest(json_extract_string(_raw, {pointers})) as held,
                    unnest(json_type(_raw, {pointers})) as kind
                from ({rows})
            )
        ),
        readings as (
            select place, given.text, given.form, time_readings(given, 'UTC') as times,
                case when as_float(list_any_value(number_readings(given))) is not null
                    then number_readings(given) end as numbers
            from cells
        )
        select count(text) = {count}, count(distinct text) = {count}, count_if(form = 'nested') > 0,
            count_if(lower(text) in ('true', 'false', 'yes', 'no')) / greatest(count(text), 1),
            count(numbers) / greatest(count(text), 1),
            count_if(numbers is null and list_any_value(times) is not null) / greatest(count(text), 1),
            bool_or(contains(list_any_value(numbers), '.')),
            bool_or(regexp_matches(list_any_value(numbers), '\.\d{{10}}|[eE]')),
            bool_or(regexp_matches(text, '^(0\d|\+\d+$|\d{{17}})')),
            bool_or(contains(text, ':')),
            bool_and(as_float(text) between 1e8 and 1e13),
            sole_readings(numbers), sole_readings(times)
        from readings group by place order by place"""


def sampled_fields(sample: Path, limits: Limits) -> list[SampledField]:
    engine, source = engine_for(limits).with_macros, Source(columns={"any": Column()})
    with (
        unpacked(sample, limits) as file,
        explained(file),
        any_format(file, source, None, engine, limits) as records,
    ):
        rows = f"select _raw from ({records.sql}) where _reject is null limit {_ROWS}"
        objects = [row for (text,) in engine.rows(rows) if (row := parsed_row(text))]
        if not (paths := list(_leaves(objects))):
            raise BadFileError("it has no readable rows to draft a source from")
        facts = engine.rows(_facts(rows, paths, len(objects)))
    return [SampledField(path, *found) for path, found in zip(paths, facts, strict=True)]
