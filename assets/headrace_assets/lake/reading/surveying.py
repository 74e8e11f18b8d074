"""A first pass over the rows, to learn which keys they use."""

import duckdb

from headrace_assets.lake.reading.engine import Engine
from headrace_assets.lake.reading.fields import Fields, pointer
from headrace_assets.lake.reading.records import Records
from headrace_assets.lake.reading.survey import READABLE, SAMPLE_LINES, Survey
from headrace_resources.config.limits import Limits
from headrace_resources.duckdb_sql import literal, literals
from headrace_resources.errors import BadFileError

_FEWEST_LINES_SPLIT = 20_000


def _opened(cells: list[str]) -> str:
    """Puts each cell's JSON in front of the row's own keys. Of two equal keys, DuckDB reads the first."""
    members = ", ".join(f"opened_cell(_raw, {literal(key)}, {literal(pointer((key,)))})" for key in cells)
    return f"case when _reject is null then concat('{{', {members}, _raw[2:]) end"


def _layouts(rows: str, survey: Survey, limits: Limits) -> str:
    """Rows with the same keys are one layout. A parent that is there but has no keys may be JSON text."""
    brackets = "strlen(_raw) - strlen(replace(replace(_raw, '{', ''), '[', ''))"
    parents = literals(map(pointer, survey.keys))
    return f"""
        select any_value(keys), count(*), sum(strlen(_raw)), min(_line),
            bool_or(case
                when not starts_with(_raw, '{{') or strlen(_raw) > {limits.max_row_bytes} then true
                when strlen(_raw) > {2 * limits.max_depth} then {brackets} > {limits.max_depth}
            end),
            bool_or(case when list_contains(list_transform(keys, lambda found: len(found)), 0)
                then contains(_raw, '"{{') end),
            list(_raw) filter (_line <= {SAMPLE_LINES} and _reject is null and strlen(_raw) < 100000)
        from (select *, json_keys({survey.document}, {parents}) as keys from ({rows}))
        group by hash(keys)"""


def _add(engine: Engine, rows: str, survey: Survey, fields: Fields, limits: Limits) -> None:
    try:
        layouts = engine.run(_layouts(rows, survey, limits))
        batch = layouts.fetchmany(1000)
    except duckdb.OutOfMemoryException:  # Nearly every row has a layout of its own, as when ids are keys.
        [(first, last)] = engine.rows(f"select min(_line), max(_line) from ({rows})")
        if last - first < _FEWEST_LINES_SPLIT:
            raise
        for side in ("<=", ">"):
            _add(engine, f"from ({rows}) where _line {side} {(first + last) // 2}", survey, fields, limits)
        return
    while batch:
        for keys, count, size, line, irregular, holds_json_text, sample in batch:
            survey.rows += count
            survey.row_bytes += size
            survey.irregular |= bool(irregular)
            survey.holds_json_text |= bool(holds_json_text)
            survey.sample += sample or []
            for uses, found in zip(survey.keys.values(), keys or [], strict=False):
                for key in set(found or []):
                    if key in uses or len(uses) <= limits.max_columns or fields.may_lead_to_one(key):
                        first, before = uses.get(key, (line, 0))
                        uses[key] = (min(first, line), before + count)
        batch = layouts.fetchmany(1000)


def survey_rows(engine: Engine, records: Records, fields: Fields, limits: Limits) -> Survey:
    """One pass, unless the file spells a parent such as `context` in its own way."""
    parents, document = fields.parents({}), READABLE
    while True:
        survey = Survey({parent: {} for parent in sorted(parents)}, document)
        _add(engine, records.sql, survey, fields, limits)
        needed = fields.parents(survey.keys)
        cells = sorted(path[0] for path in needed if len(path) == 1 and path[0] in survey.keys[()])
        if survey.holds_json_text and cells and document == READABLE:
            engine, document = engine.with_macros, _opened(cells)
        elif needed <= parents:
            survey.spellings = fields.spellings(survey.keys)
            return survey
        parents |= needed


def check_width(survey: Survey, limits: Limits) -> None:
    if len(survey.keys[()]) > limits.max_columns:
        raise BadFileError(f"its rows have more than {limits.max_columns:,} fields (limits.max_columns)")
