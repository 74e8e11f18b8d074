"""Runs the steps of the thorough reader, and decides when a file fails whole."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import duckdb

from headrace_assets.lake.reading.columns import Layout
from headrace_assets.lake.reading.delivery import Delivery, Parsed
from headrace_assets.lake.reading.engine import Engine, engine_for, handle
from headrace_assets.lake.reading.fields import Fields
from headrace_assets.lake.reading.json_text import may_be_json_lines
from headrace_assets.lake.reading.profile import profile_of
from headrace_assets.lake.reading.records import (
    Records,
    any_format,
    is_every_line,
    json_lines,
    lake_rows,
)
from headrace_assets.lake.reading.styles import DATE_ORDER, DECIMAL, Style
from headrace_assets.lake.reading.survey import Survey
from headrace_assets.lake.reading.surveying import check_width, survey_rows
from headrace_assets.lake.reading.thorough import evidence, thorough
from headrace_assets.lake.reading.unpacking import head_of
from headrace_resources.duckdb_sql import literal
from headrace_resources.errors import BadFileError


@dataclass
class Tally:
    """What a lake file holds."""

    rows: dict[str, int]
    rejected: dict[str, int] = field(default_factory=dict)
    misfits: dict[str, list[int]] = field(default_factory=dict)


def tally(engine: Engine, lake_file: Path, country: str) -> Tally:
    counts = Tally({country: 0} if country else {})
    select = r"""
        select coalesce(_country, ''), _reject is null,
            regexp_extract(_reject, '(?s)^([a-z]\w*): ''.*'' is not (?:a |text|true)', 1),
            count(*), min(_line)
        from lake group by all order by all"""
    for found, is_good, column, rows, line in engine.over(lake_file, select):
        totals = counts.rows if is_good else counts.rejected
        totals[found] = totals.get(found, 0) + rows
        if column:
            before, first = counts.misfits.get(column, [0, line])
            counts.misfits[column] = [before + rows, min(first, line)]
    return counts


def _first_reject(engine: Engine, lake_file: Path, condition: str) -> str | None:
    select = f"select arg_min('line ' || _line || ': ' || _reject, _line) from lake where {condition}"
    first: str | None = engine.over(lake_file, select)[0][0]
    return first


def _first_ambiguity(engine: Engine, lake_file: Path, style: Style) -> str | None:
    return _first_reject(engine, lake_file, f"ends_with(_reject, {literal(style.complaint)})")


def _write(engine: Engine, layout: Layout, delivery: Delivery, output: Path) -> Tally:
    country = delivery.route.country
    if delivery.erased:
        engine.set_erased(delivery.erased)
    chosen: dict[Style, str | None] = {
        DECIMAL: delivery.source.decimal,
        DATE_ORDER: delivery.source.date_order,
    }
    # Ambiguous values are rejected at first. Only a file that has one is asked for its style.
    while True:
        engine.with_macros.write(thorough(layout, chosen), output)
        counts, before = tally(engine, output, country), dict(chosen)
        for style in chosen:
            if counts.rejected and _first_ambiguity(engine, output, style):
                first, second = engine.rows(evidence(layout, style))[0][0]
                chosen[style] = None if first == second else style.choices[second]
        if chosen == before:
            return counts


def _check_whole(engine: Engine, output: Path, records: Records, rejected: int, total: int) -> None:
    for style in (DECIMAL, DATE_ORDER):
        if ambiguity := _first_ambiguity(engine, output, style):
            raise BadFileError(ambiguity)
    if rejected * 2 > total:
        first = _first_reject(engine, output, "_reject is not null")
        raise BadFileError(f"{rejected:,} of {total:,} rows are bad; the first is {first}")
    if records.open_end:
        line, cell = records.open_end
        quoted = literal(f": '{cell}' is not ")
        if cut := _first_reject(engine, output, f"_line = {line} and contains(_reject, {quoted})"):
            raise BadFileError(f"truncated: {cut}, and the file ends there with no newline")


@contextmanager
def _surveyed(
    file: IO[bytes], delivery: Delivery, fields: Fields, engine: Engine
) -> Iterator[tuple[Records, Survey]]:
    limits, survey, records = delivery.config.limits, None, json_lines(file)
    if may_be_json_lines(file, delivery.source):
        with suppress(duckdb.InvalidInputException):
            survey = survey_rows(engine, records, fields, limits)
    if survey and not survey.irregular and is_every_line(file, survey.rows, survey.row_bytes):
        yield records, survey
        return
    with any_format(file, delivery.source, fields.is_declared, engine, limits) as records:
        yield records, survey_rows(engine, records, fields, limits)


@contextmanager
def explained(file: IO[bytes]) -> Iterator[None]:
    """Turns the errors that a file's content causes into a failure of that file."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise BadFileError("reading it needs more memory than limits.memory_mb allows") from None
    except UnicodeError as error:
        raise BadFileError(f"truncated or damaged text: {error}") from None
    except duckdb.Error as error:
        if head_of(file, 4) != b"PAR1" or "write" in str(error).lower():
            raise
        cause = str(error).splitlines()[0].replace(f" {handle(file)}", "")
        raise BadFileError(f"truncated or damaged Parquet: {cause}") from None


def read_thoroughly(file: IO[bytes], delivery: Delivery, fields: Fields, output: Path) -> Parsed:
    limits = delivery.config.limits
    engine = engine_for(limits)
    with explained(file), _surveyed(file, delivery, fields, engine) as (records, survey):
        check_width(survey, limits)
        counts = _write(engine, Layout(delivery, fields, records, survey), delivery, output)
        if counts.rejected:
            _check_whole(engine, output, records, sum(counts.rejected.values()), survey.rows)
        if survey.rows and not any(survey.spellings.values()):
            raise BadFileError(f"it has none of the fields of {delivery.route.source}")
    profile = profile_of(survey, counts.misfits) | _sessionless(engine, delivery, output)
    if profile.get("with_visitor") == 0 and profile["sessionless"]:
        raise BadFileError("no row has a visitor; say which field fills anonymous_id or user_id")
    return Parsed(counts.rows, counts.rejected, profile)


def _sessionless(engine: Engine, delivery: Delivery, output: Path) -> dict[str, int]:
    if delivery.route.source != "events":
        return {}
    visitor = "coalesce(anonymous_id, if(type = 'alias', previous_id, null), user_id)"
    select = f"select count({visitor}), count(*) filter ({visitor} is null or not context_active) from lake"
    [counts] = engine.over(output, select + " where _reject is null")
    return dict(zip(("with_visitor", "sessionless"), counts, strict=True))


def retype(lake_file: Path, delivery: Delivery, output: Path) -> Parsed:
    limits, fields = delivery.config.limits, Fields(delivery.source)
    engine = engine_for(limits)
    with lake_file.open("rb") as file:
        records = lake_rows(file)
        survey = survey_rows(engine, records, fields, limits)
        counts = _write(engine, Layout(delivery, fields, records, survey), delivery, output)
    return Parsed(counts.rows, counts.rejected, profile_of(survey, counts.misfits))
