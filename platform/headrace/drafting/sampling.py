"""Finds a sample's fields, and tries each type on their values with the reader's own rules."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from headrace_assets.lake.reading import arrays
from headrace_assets.lake.reading.fields import FieldPath, Fields, path_of
from headrace_assets.lake.reading.formats import Cutter
from headrace_assets.lake.reading.parsing import Parser
from headrace_assets.lake.reading.reshaping import without_pages
from headrace_assets.lake.reading.spellings import MISSING, number_readings, time_readings
from headrace_assets.lake.reading.totals import suspects
from headrace_assets.lake.reading.tree import Field, aligned
from headrace_assets.lake.reading.unpacking import Budget, head_of, size_of
from headrace_resources.config.limits import Limits
from headrace_resources.config.presets import preset_for
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError

_ROWS = 2000
# Larger or deeper objects become one json column.
_MOST_KEYS, _DEEPEST = 30, 3


@dataclass(frozen=True)
class SampledField:
    path: FieldPath
    # One for each sampled row; empty where it has none.
    texts: list[str]
    is_always_there: bool
    is_unique: bool
    is_nested: bool
    # The share of its values that are of each kind.
    booleans: float
    numbers: float
    times: float
    has_fractions: bool
    has_long_fractions: bool
    # Such as 007 or CAD12, or more digits than a quantity has.
    has_codes: bool
    has_clock_times: bool
    could_be_epochs: bool
    # For each of the two styles, whether some value can only be read that way.
    decimal_marks: list[bool]
    date_orders: list[bool]


def _leaves(parent: Field) -> Iterator[Field]:
    for child in parent.children.values():
        is_object = all(kind == "nested" for kind, _ in child.cells) and len(child.path) < _DEEPEST
        if (
            is_object
            and {kind for kind, _ in child.helds} == {"object"}
            and 0 < len(child.children) <= _MOST_KEYS
        ):
            yield from _leaves(child)
        else:
            yield child


def _sole(pairs: Sequence[Sequence[object]]) -> list[bool]:
    return [any(pair[at] is not None and pair[1 - at] is None for pair in pairs) for at in (0, 1)]


def _sampled(field: Field) -> SampledField:
    cells = [
        (text[:100], kind == "number")
        for kind, values in field.cells
        for text in values.drop_null().to_pylist()
        if text.lower() not in MISSING
    ]
    texts, count = [text for text, _ in cells], max(1, len(cells))
    readings = [number_readings(*cell) for cell in cells]
    numbers = [
        next(found for found in pair if found is not None) for pair in readings if pair != [None, None]
    ]
    others = (cell for cell, pair in zip(cells, readings, strict=True) if pair == [None, None])
    times = [time_readings(*cell, "UTC") for cell in others]
    places = [-int(number.as_tuple().exponent) for number in numbers]
    return SampledField(
        path=field.path,
        texts=[text or "" for text in field.text.to_pylist()],
        is_always_there=len(texts) == field.size,
        is_unique=len(set(texts)) == field.size,
        is_nested=any(kind == "nested" for kind, _ in field.cells),
        booleans=sum(text.lower() in ("true", "false", "yes", "no") for text in texts) / count,
        numbers=len(numbers) / count,
        times=sum(map(any, times)) / count,
        has_fractions=any(place > 0 for place in places),
        has_long_fractions=any(not 0 <= place < 10 for place in places),
        has_codes=any(re.match(r"0\d|\+\d+$|\d{17}|[A-Z]{3}\d+$|\d+[A-Z]{3}$", text) for text in texts),
        has_clock_times=any(":" in text for text in texts),
        could_be_epochs=all(10**8 <= number <= 10**16 for number in numbers),
        decimal_marks=_sole(readings),
        date_orders=_sole(times),
    )


@dataclass(frozen=True)
class Sample:
    # As JSON, and as the file has it. One of them tells its vendor.
    first_rows: list[str]
    rows: list[str]

    def preset_for(self, source: str) -> str | None:
        return next(filter(None, (preset_for(text, source) for text in self.first_rows)), None)


def read_sample(path: Path, limits: Limits) -> Sample:
    source, rows = Source.model_validate({"columns": {"any": {}}}), list[str]()
    with path.open("rb") as packed, (budget := Budget(limits, size_of(packed))).unpacked(packed) as file:
        head = head_of(file, 2**16).decode(errors="replace")
        for cut in without_pages(Cutter(source, None, Parser(Fields(source), limits), budget).rows(file), []):
            is_totals = pc.is_in(cut.lines, arrays.integers(suspects(cut) if len(cut.raw) > 1 else []))
            is_record = pc.and_(cut.rejects.is_null(), pc.invert(is_totals))
            rows += (good := cut.raw.filter(is_record)[: _ROWS - len(rows)].to_pylist())
            if len(rows) >= _ROWS or not good:
                break
    return Sample([*rows[:1], head.partition("\n")[0]], rows)


def sampled_fields(sample: Sample, preset: dict[str, Any], limits: Limits) -> list[SampledField]:
    """The fields of the record that these settings of a preset unwrap."""
    unwrapping = {key: preset[key] for key in preset.keys() & {"within", "connect_types"}}
    fields = Fields(source := Source.model_validate({"columns": {"any": {}}} | unwrapping))
    no_records = [preset[key] for key in ("skip", "leave_out") if key in preset]
    rows = [row for row in sample.rows if not any(re.search(pattern, row) for pattern in no_records)]
    if not (rows or preset):
        raise BadFileError("it has no readable rows to draft a source from")
    parsed = list(Parser(fields, limits).parse(arrays.texts(rows))) if rows else []
    top = Field((), aligned(parsed), len(rows), fields, lambda _: Parser(fields, limits))
    return list(map(_sampled, _leaves(top.within(list(map(path_of, source.within))))))
