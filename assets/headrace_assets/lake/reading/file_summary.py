"""Sums up a file while its rows are typed: counts, fields, and the rejects that can fail it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow.compute as pc

from headrace_assets.lake.reading import arrays
from headrace_assets.lake.reading.arrays import Values, any_of, is_empty
from headrace_assets.lake.reading.columns import TypedRows
from headrace_assets.lake.reading.delivery import Delivery
from headrace_assets.lake.reading.fields import COUNTRY, FieldPath
from headrace_assets.lake.reading.people import may_hold_erased
from headrace_assets.lake.reading.profile import MOST_FIELDS, PLAIN_NAME, SeenField, wrapped_type
from headrace_assets.lake.reading.totals import LOOKS_LIKE_TOTALS
from headrace_assets.lake.reading.tree import Field
from headrace_assets.lake.reading.values import FATAL
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError

_MINUTES_TO_ARRIVE, _FEWEST_SHIFTED = 3, 20


class Reject(NamedTuple):
    line: int
    # For a value that does not fit: "<column>: '<value>' is ...".
    reason: str

    def as_error(self, before: str = "", after: str = "") -> BadFileError:
        """The value goes into the error's own field."""
        column, has_value, rest = self.reason.partition(": '")
        value, _, complaint = rest.rpartition("' is ")
        reason = f"{column}: a value is {complaint}" if has_value else self.reason
        return BadFileError(f"{before}line {self.line}: {reason}{after}", values=has_value and f"'{value}'")


def _leaves(parent: Field, readers: dict[FieldPath, str]) -> Iterator[Field]:
    for child in parent.children.values():
        if child.path in readers or not child.was_searched:
            yield child
        if child.was_searched:
            yield from _leaves(child, readers)


def _types(found: Field) -> Iterator[str | None]:
    for kind, values in found.helds:
        if kind == "object":
            yield from map(wrapped_type, found.children) if found.children else ["object"]
        elif kind == "text":
            yield kind if arrays.bytes_of(values) else None
        elif kind != "json":
            yield "number" if kind == "double" else kind


@dataclass
class FileSummary:
    delivery: Delivery
    # The source's settings for this file's form.
    source: Source
    rows: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    seen: dict[FieldPath, SeenField] = field(default_factory=dict)
    # For a column: how many values were rejected for their type, and the first line.
    misfits: dict[str, list[int]] = field(default_factory=dict)
    first_reject: Reject | None = None
    # Of the first reject that fails the file.
    fatal: BadFileError | None = None
    # The values of the source's `same_in_file`.
    kinds: set[str] = field(default_factory=set)
    has_declared_field: bool = False
    may_hold_erased: bool = False
    with_no_visitor: int = 0
    sessionless: int = 0
    # The rejects that look like totals. They are no sign of a bad file.
    doubtful_totals: int = 0
    # How many events lie a whole number of half hours from their arrival, by that number. None is the rest.
    half_hours_off: Counter[int | None] = field(default_factory=Counter)

    def add(self, batch: TypedRows, lake_rows: Any) -> None:
        source, rejects = self.source, batch.rejects
        if source.country_field or not is_empty(rejects):
            for totals, mask in (self.rows, rejects.is_null()), (self.rejected, rejects.is_valid()):
                for found in pc.value_counts(lake_rows[COUNTRY].filter(mask)).to_pylist():
                    totals[found["values"] or ""] += found["counts"]
        else:
            self.rows[self.delivery.route.country] += batch.size
        if not is_empty(rejects):
            self._add_rejects(batch)
        if source.same_in_file:
            kinds = batch.text([source.same_in_file]).filter(batch.is_wrapped)
            self.kinds.update(pc.unique(kinds).drop_null()[:2].to_pylist())
        if self.delivery.route.source == "events":
            with_no_visitor, sessionless = batch.sessionless()
            self.with_no_visitor += with_no_visitor
            self.sessionless += sessionless
            if source.columns["timestamp"].local_epochs:
                self._add_clocks(batch.columns["timestamp"], batch.columns["received_at"])
        if self.delivery.erased and not self.may_hold_erased:
            self.may_hold_erased = may_hold_erased(lake_rows, source, self.delivery.erased)
        self._add_fields(batch)

    def _add_clocks(self, times: Values, arrivals: Values) -> None:
        micros = pc.subtract(times.cast("int64"), arrivals.cast("int64")).drop_null()
        for found in pc.value_counts(pc.divide(micros, arrays.constant(60 * 10**6))).to_pylist():
            minutes = found["values"]
            half_hours = round(minutes / 30)
            is_a_zone = abs(minutes - 30 * half_hours) <= _MINUTES_TO_ARRIVE and abs(half_hours) <= 28
            self.half_hours_off[half_hours if is_a_zone else None] += found["counts"]

    @property
    def hours_off(self) -> float:
        """The difference between time zones by which most events miss their arrival, or 0."""
        for half_hours, events in self.half_hours_off.most_common(1):
            if half_hours and events >= max(_FEWEST_SHIFTED, self.half_hours_off.total() * 0.8):
                return half_hours / 2
        return 0

    def _add_rejects(self, batch: TypedRows) -> None:
        lines, rejects = batch.rows.lines, batch.rejects

        def first(mask: Values, reasons: Values) -> Reject | None:
            row = pc.indices_nonzero(mask)[0].as_py() if any_of(mask) else None
            return None if row is None else Reject(lines[row].as_py(), reasons[row].as_py())

        self.doubtful_totals += pc.sum(pc.equal(rejects, arrays.constant(LOOKS_LIKE_TOTALS))).as_py()
        self.first_reject = self.first_reject or first(rejects.is_valid(), rejects)
        for name, complaints in batch.misfits.items():
            if fatal := first(pc.match_substring_regex(complaints, FATAL), complaints):
                self.fatal = self.fatal or fatal.as_error()
            rows, line = self.misfits.get(name) or [0, lines.filter(complaints.is_valid())[0].as_py()]
            self.misfits[name] = [rows + batch.size - complaints.null_count, line]
        if (cell := batch.rows.open_end) and f": '{cell}' is not " in (last := rejects[-1].as_py() or ""):
            cut = Reject(lines[-1].as_py(), last)
            self.fatal = self.fatal or cut.as_error(
                "truncated: ", ", and the file ends there with no newline"
            )

    def _add_fields(self, batch: TypedRows) -> None:
        source = self.source
        readers = {found.path: name for name, spellings in batch.found.items() for found in spellings}
        self.has_declared_field |= bool(readers)
        leaves = list(_leaves(batch.record, readers))
        names = arrays.texts(leaf.path[-1] for leaf in leaves if leaf.path not in readers)
        ids = {
            name
            for column in (*source.person, *source.visitor)
            if len(names) and source.columns[column].type == "text"
            for name in batch.columns[column].filter(pc.is_in(batch.columns[column], names)).to_pylist()
        }
        for leaf in leaves:
            *parents, name = leaf.path
            is_plain = leaf.path in readers or (PLAIN_NAME.fullmatch(name) and name not in ids)
            path = (*parents, name if is_plain else "*")
            if not (before := self.seen.get(path)):
                if len(self.seen) >= MOST_FIELDS and path not in readers:
                    continue
                first = min(
                    0 if values[0].is_valid else pc.indices_nonzero(values.is_valid())[0].as_py()
                    for _, values in leaf.helds
                )
                before = SeenField(path, readers.get(path, ""), [], batch.rows.lines[first].as_py(), 0)
            rows = sum(batch.size - values.null_count for kind, values in leaf.helds if kind != "json")
            types = sorted({*before.types, *filter(None, _types(leaf))})
            self.seen[path] = before._replace(types=types, rows=before.rows + rows)

    @property
    def profile(self) -> dict[str, Any]:
        seen = sorted(self.seen.values(), key=lambda found: (not found.column, len(found.path), found.path))
        return {
            "rows": self.rows.total() + self.rejected.total(),
            "fields": [[list(path), *rest] for path, *rest in seen[:MOST_FIELDS]],
            "misfits": self.misfits,
            "sessionless": self.sessionless,
        }
