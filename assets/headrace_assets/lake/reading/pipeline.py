"""Takes a file's rows through typing into a lake file, and decides when it fails whole."""

import json
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from headrace_assets.lake.reading import arrays, totals
from headrace_assets.lake.reading.columns import Batch
from headrace_assets.lake.reading.delivery import Delivery, Parsed
from headrace_assets.lake.reading.fields import FieldPath, Fields
from headrace_assets.lake.reading.findings import Findings
from headrace_assets.lake.reading.formats import Cutter, lake_rows
from headrace_assets.lake.reading.parsing import Parser
from headrace_assets.lake.reading.people import is_erased
from headrace_assets.lake.reading.rows import Rows
from headrace_assets.lake.reading.spellings import DATE_ORDER, DECIMAL, Style
from headrace_assets.lake.reading.tree import Field, aligned
from headrace_assets.lake.reading.unpacking import Budget, head_of, size_of
from headrace_assets.lake.reading.values import Typer
from headrace_resources.config.limits import Limits
from headrace_resources.config.loading import preset_for
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError, without_values

_ROW_GROUP_BYTES = 16 * 2**20
_MANIFEST = re.compile(r"manifest(\.json)?$", re.I)


@lru_cache(maxsize=256)
def _parsers(source_json: str, limits: Limits) -> tuple[Fields, Callable[[FieldPath], Parser]]:
    """One for a source's rows, and one for each of its cells that hold JSON. They outlast a file."""
    fields = Fields(Source.model_validate_json(source_json))
    return fields, cache(lambda _: Parser(fields, limits))


def _writer(sink: Any, schema: Any, source: Source) -> Any:
    # Keys hardly shrink, and nothing filters a lake file by its values.
    packed = [field.name for field in schema if field.type == pa.string() and field.name not in source.key]
    steady = [field.name for field in schema if pa.types.is_temporal(field.type)]
    return ParquetWriter(
        sink,
        schema,
        compression=dict.fromkeys(packed, "snappy") | {"_raw": "zstd"},
        compression_level={"_raw": -7},  # As fast as Snappy on whole rows, and smaller.
        column_encoding=dict.fromkeys([*steady, "_line"], "DELTA_BINARY_PACKED"),
        use_dictionary=False,
        write_statistics=False,
        store_schema=False,
        write_batch_size=2**14,
    )


def _kept(rows: Rows, mask: Any) -> Rows:
    return Rows(rows.lines.filter(mask), rows.raw.filter(mask), rows.rejects.filter(mask))


class _Reading:
    def __init__(self, delivery: Delivery) -> None:
        self.delivery, self.source = delivery, delivery.source
        self.fields, self.parser_at = _parsers(
            self.source.model_dump_json(by_alias=True), delivery.config.limits
        )
        self.first_row = ""
        self._labelled: set[int] = set()
        self._totals: dict[int, bool] = {}

    def _batch(self, pieces: list[Rows], typer: Typer) -> Batch:
        parsed = []
        for rows in pieces:
            if rows.parsed is not None:
                parsed.append(rows.parsed)
            elif len(rows.raw):
                readable = arrays.without(rows.raw, rows.rejects.is_valid())
                parsed += self.parser_at(()).parse(pc.coalesce(readable, arrays.constant("{}")))
        lines, raw, rejects = (
            arrays.chained(part) for part in zip(*((p.lines, p.raw, p.rejects) for p in pieces), strict=True)
        )
        rows = Rows(lines, raw, rejects, open_end=pieces[-1].open_end)
        batch = Batch(
            rows, Field((), aligned(parsed), len(raw), self.fields, self.parser_at), self.delivery, typer
        )
        if self.source.skip and not arrays.is_empty(batch.rejects):
            is_no_row = pc.and_(batch.rejects.is_valid(), pc.match_substring_regex(raw, self.source.skip))
            if arrays.any_of(is_no_row):
                return self._batch([_kept(rows, pc.invert(is_no_row))], typer)
        return batch

    def _batches(self, everything: Iterable[Rows], typer: Typer) -> Iterator[Batch]:
        pieces, size, last = list[Rows](), 0, list[int]()
        for rows in everything:
            self.first_row = self.first_row or rows.raw[0].as_py()
            last = totals.labelled(rows)
            self._labelled.update(last if rows.is_table else ())
            if self._totals:
                is_total = pc.is_in(rows.lines, arrays.integers(self._totals))
                rows = _kept(rows, pc.invert(is_total)) if arrays.any_of(is_total) else rows
            if size >= _ROW_GROUP_BYTES or (pieces and pieces[-1].open_end):
                yield self._batch(pieces, typer)
                pieces, size = [], 0
            pieces.append(rows)
            size += rows.raw.nbytes + 4 * len(rows.raw) * len(self.fields.columns)
        self._labelled.update(last)
        none = pa.nulls(0, pa.string())
        yield self._batch(pieces or [Rows(arrays.integers([]), none, none)], typer)

    def _pass(self, everything: Iterable[Rows], typer: Typer, output: str) -> Findings:
        findings, writer = Findings(self.delivery), None
        with pa.OSFile(output, "w") as sink, ExitStack() as stack:
            for batch in self._batches(everything, typer):
                table = batch.table()
                writer = writer or stack.enter_context(_writer(sink, table.schema, self.source))
                if batch.size:
                    findings.add(batch, table)
                    writer.write_table(table)
        return findings

    def _typed(self, cut: Callable[[], Iterator[Rows]], output: str) -> Findings:
        """A second pass is for a file that has totals, or a value that only its other values settle."""
        chosen: dict[Style, str | None] = {DECIMAL: self.source.decimal, DATE_ORDER: self.source.date_order}
        findings = self._pass(cut(), typer := Typer(self.source, chosen), output)
        if self._labelled and (found := totals.totals_among(self._labelled, cut())):
            self._totals = found
        if self._totals or typer.settled != chosen:
            findings = self._pass(cut(), Typer(self.source, typer.settled), output)
        return findings

    def write(
        self, cut: Callable[[], Iterator[Rows]], output: Path, check: Callable[[Findings], None]
    ) -> Parsed:
        delivery, source = self.delivery, self.source
        with ExitStack() as stack:
            # It has no name, so that not even a killed process leaves an erased person in the lake.
            scratch = stack.enter_context(tempfile.TemporaryFile()) if delivery.erased else None
            findings = self._typed(cut, f"/dev/fd/{scratch.fileno()}" if scratch else str(output))
            try:
                check(findings)
            except BadFileError as error:
                # Its message quotes a reject, and goes into the ledger.
                if scratch and _has_erased_reject(scratch, delivery):
                    raise BadFileError(without_values(str(error))) from None
                raise
            if scratch and findings.may_hold_erased:
                _without_erased(scratch, delivery, output, findings)
            elif scratch:
                with output.open("wb") as copy:
                    scratch.seek(0)
                    shutil.copyfileobj(scratch, copy)
        notes = {
            "unproved_totals": [line for line, is_proved in self._totals.items() if not is_proved][:10],
            "preset": None if source.preset else preset_for(self.first_row, delivery.route.source),
        }
        rows = dict.fromkeys(filter(None, [delivery.route.country]), 0) | findings.rows
        return Parsed(rows, dict(findings.rejected), findings.profile | notes)

    def check_whole(self, findings: Findings) -> None:
        good, bad = findings.rows.total(), findings.rejected.total()
        if not self.source.fails_whole:
            return
        if findings.fatal:
            raise BadFileError(findings.fatal)
        if len(findings.kinds) > 1:
            name, (first, second) = (
                str(self.source.same_in_file).removeprefix("$."),
                sorted(findings.kinds)[:2],
            )
            raise BadFileError(
                f"its rows differ in {name}, as '{first}' and '{second}'; land each in its own source"
            )
        if bad > good:
            raise BadFileError(
                f"{bad:,} of {good + bad:,} rows are bad; the first is {findings.first_reject}"
            )
        if good and not findings.has_declared_field:
            with suppress(ValueError):
                if any(map(self.fields.is_declared, json.loads(self.first_row))):  # Its values are null.
                    return
            raise BadFileError(f"it has none of the fields of {self.delivery.route.source}")
        if good and findings.with_no_visitor == good:
            raise BadFileError("no row has a visitor; say which field fills anonymous_id or user_id")


def _has_erased_reject(file: IO[bytes], delivery: Delivery) -> bool:
    from headrace_assets.lake.reading.engine import engine_for, handle

    engine, source = engine_for(delivery.config.limits), delivery.source
    engine.set_erased(delivery.erased)
    erased = is_erased(source.person, source.visitor, source.placeholder_ids)
    return bool(
        engine.rows(f"from read_parquet({handle(file)}) where _reject is not null and {erased} limit 1")
    )


def _without_erased(file: IO[bytes], delivery: Delivery, output: Path, findings: Findings) -> None:
    from headrace_assets.lake.reading.engine import engine_for, handle  # Few files need DuckDB.

    engine, source = engine_for(delivery.config.limits), delivery.source
    engine.set_erased(delivery.erased)
    erased = is_erased(source.person, source.visitor, source.placeholder_ids)
    engine.write(f"from read_parquet({handle(file)}) where not {erased}", output)
    findings.rows, findings.rejected = Counter(), Counter()
    select = "select coalesce(_country, ''), _reject is null, count(*) from lake group by all"
    for country, is_good, rows in engine.over(output, select):
        (findings.rows if is_good else findings.rejected)[country] = rows


def read(path: Path, delivery: Delivery, output: Path) -> Parsed:
    reading, source, name = _Reading(delivery), delivery.source, delivery.route.source
    with path.open("rb") as packed:
        budget = Budget(delivery.config.limits, size_of(packed))
        with budget.unpacked(packed) as file:
            head = head_of(file, 2**16).decode(errors="replace")

            def cut() -> Iterator[Rows]:
                if _MANIFEST.search(delivery.path) and re.match(r'\s*\{\s*"(files|entries)"\s*:\s*\[', head):
                    return iter(())  # PostHog's and Redshift's lists of the files beside it.
                return Cutter(
                    source, reading.fields.is_declared, reading.parser_at(()), replace(budget)
                ).rows(file)

            def check(findings: Findings) -> None:
                reading.check_whole(findings)
                if not (reading.first_row or source.preset) and preset_for(head, name):
                    raise BadFileError("it has a header and no rows")

            try:
                return reading.write(cut, output, check)
            except BadFileError as error:
                if source.preset or not (preset := preset_for(reading.first_row or head, name)):
                    raise
                raise BadFileError(
                    f"it looks like an export for sources.{name}.preset: {preset}; with none, {error}"
                ) from None


def retype(lake_file: Path, delivery: Delivery, output: Path) -> Parsed:
    with lake_file.open("rb") as file:
        return _Reading(delivery).write(
            lambda: lake_rows(file, delivery.config.limits), output, lambda _: None
        )
