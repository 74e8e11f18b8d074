"""The quick way to a lake file, for JSON Lines in which every row is good and every value is plain.

It decides nothing: at the first doubt it gives up, and the thorough reader takes the whole file.
"""

from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from headrace_assets.lake.reading.delivery import Delivery, Parsed
from headrace_assets.lake.reading.fields import FieldPath, Fields
from headrace_assets.lake.reading.json_text import may_be_json_lines
from headrace_assets.lake.reading.people import any_erased
from headrace_assets.lake.reading.plain_lines import Batch, NotPlainError, Parser, all_of, require
from headrace_assets.lake.reading.plain_values import constant, typed
from headrace_assets.lake.reading.profile import profile_of
from headrace_assets.lake.reading.survey import SAMPLE_LINES, Survey
from headrace_resources.arrow_types import ARROW_TYPES
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import Source

_ROW_GROUP_BYTES = 16 * 2**20
# Of the last file of each source and country, with the limits that it was held to.
_last_schemas: dict[tuple[str, str, Limits], Any] = {}


def _note_keys(batch: Batch, learned: set[FieldPath], survey: Survey) -> None:
    for path, values in batch.values.items():
        rows = len(values) - values.null_count
        if rows or path in learned:
            uses = survey.keys.setdefault(path[:-1], {})
            first, before = uses.get(path[-1], (survey.rows + 1, 0))
            if rows and not before:
                nulls_before = pc.indices_nonzero(values.is_valid())[0].as_py() if values.null_count else 0
                first = survey.rows + 1 + nulls_before
            uses[path[-1]] = (first, before + rows)
    survey.sample += batch.lines[: max(0, SAMPLE_LINES - survey.rows)].to_pylist()
    survey.rows += len(batch.lines)


def _columns(batch: Batch, rows: int, delivery: Delivery, survey: Survey) -> dict[str, Any]:
    source, columns = delivery.source, {}
    for name, column in source.columns.items():
        options = [
            typed(batch.values[path], column, source, batch.has_escapes) for path in survey.spellings[name]
        ]
        columns[name] = reduce(pc.coalesce, options) if options else pa.nulls(rows, ARROW_TYPES[column.type])
        if column.type == "text" and (missing := source.placeholders_in(name)):
            require(
                not {text.lower() for text in pc.unique(columns[name]).drop_null().to_pylist()} & {*missing}
            )
    if delivery.route.source == "events":
        require(all_of(pc.or_(columns["anonymous_id"].is_valid(), columns["user_id"].is_valid())))
        require(all_of(columns["context_active"]))
    for group in source.required_groups:
        if all(columns[name].null_count for name in group):
            require(all_of(reduce(pc.or_, (columns[name].is_valid() for name in group))))
    if delivery.erased:
        users, visitors = (
            [
                found
                for name in names
                for found in pc.unique(columns[name]).drop_null().cast("string").to_pylist()
            ]
            for names in (source.person, source.visitor)
        )
        require(not any_erased(users, visitors, delivery.erased))
    return columns


def _lake_rows(batch: Batch, delivery: Delivery, fields: Fields, survey: Survey) -> Any:
    parents = fields.parents(survey.keys)
    # A parent that is text may hold JSON.
    require(not any(batch.values[path].type == pa.string() for path in parents & batch.values.keys()))
    survey.keys = {parent: survey.keys.get(parent, {}) for parent in parents}
    survey.spellings, rows = fields.spellings(survey.keys), len(batch.lines)
    require(any(survey.spellings.values()))
    optional = _columns(batch, rows, delivery, survey)
    always = {
        "_country": pa.repeat(constant(delivery.route.country), rows),
        "_path": pa.repeat(constant(delivery.path), rows),
        "_delivered_on": pa.repeat(constant(delivery.route.day).cast(pa.date32()), rows),
        "_line": pa.arange(survey.rows - rows + 1, survey.rows + 1),
        "_raw": batch.lines,
    }
    columns = optional | always | {"_reject": pa.nulls(rows, pa.string())}
    schema = pa.schema(pa.field(name, values.type, name not in always) for name, values in columns.items())
    return pa.table(columns, schema)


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


def _write(file: IO[bytes], parser: Parser, delivery: Delivery, fields: Fields, output: Path) -> Survey:
    survey, writer = Survey({}), None
    with pa.OSFile(str(output), "w") as sink, ExitStack() as stack:
        for batch in parser.batches(file, _ROW_GROUP_BYTES):
            _note_keys(batch, parser.learned, survey)
            rows = _lake_rows(batch, delivery, fields, survey)
            writer = writer or stack.enter_context(_writer(sink, rows.schema, delivery.source))
            writer.write_table(rows)
    return survey


def read_plain(file: IO[bytes], delivery: Delivery, fields: Fields, output: Path) -> Parsed | None:
    """None if the file needs more."""
    source, limits = delivery.source, delivery.config.limits
    feed = delivery.route.source, delivery.route.country, limits
    maps_values = any(column.values for column in source.columns.values())
    if source.country_field or maps_values or not may_be_json_lines(file, source):
        return None
    # Another file's schema may be all that is in the way, so the last try is without.
    for schema in [last, None] if (last := _last_schemas.get(feed)) else [None]:
        parser = Parser(limits, schema)
        try:
            survey = _write(file, parser, delivery, fields, output)
        except (NotPlainError, pa.ArrowException, UnicodeError):
            _last_schemas.pop(feed, None)
        else:
            _last_schemas[feed] = parser.schema
            return Parsed({delivery.route.country: survey.rows}, {}, profile_of(survey, {}))
    return None
