"""Reads the sample as it was drafted, and says what that would get wrong or leave empty."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
from pyarrow.parquet import read_table

from headrace_assets.lake.reading import Delivery, read_file
from headrace_assets.lake.reading.fields import Fields
from headrace_assets.lake.routing import UNDATED, Route
from headrace_resources.config import Config
from headrace_resources.config.sources import Source
from headrace_resources.errors import BadFileError, in_full
from headrace_resources.field_names import normal

_NO_CURRENCY = "amounts are taken to be in the reporting currency"
_NO_SESSIONS = "the spend will not meet sessions that have one"
# The columns of built-in sources that the marts rest on, each with what follows if it is empty.
_IMPORTANT = {
    "events": {"page_url": "sessions will have no campaign from their links"},
    "transactions": {
        "amount": "revenue will be 0",
        "currency": _NO_CURRENCY,
        "created_at": "an order that no event names will have no day",
        "user_id": "an order that no event names will be Unattributed",
    },
    "payment_events": {"status": "nothing will count as paid", "amount": "payments will have none"},
    "ad_spend": {"currency": _NO_CURRENCY} | dict.fromkeys(["source", "medium", "campaign"], _NO_SESSIONS),
}


@dataclass(frozen=True)
class TrialRead:
    is_read: bool
    doubts: list[str]


def _unused_markers(source: Source, markers: list[str]) -> list[str]:
    ways = Fields(source).ways[source.tombstone] if source.tombstone else []
    used = {normal(field) for way in ways for field in (*way.fields, *way.settings.when)}
    return [
        f"{marker} may mark deleted records, and is not used; if so, have a `tombstone` column read it."
        for marker in markers
        if normal(marker) not in used
    ]


def trial_read(config: Config, name: str, sample: Path, delete_markers: list[str]) -> TrialRead:
    source = config.sources[name]
    delivery = Delivery(sample.name, Route(name, source.countries(config.countries)[0], UNDATED), config)
    important = {column: why for column, why in _IMPORTANT.get(name, {}).items() if column in source.columns}
    with tempfile.TemporaryDirectory() as folder:
        try:
            parsed = read_file(sample, delivery, output := Path(folder, "trial.parquet"))
        except BadFileError as error:
            return TrialRead(False, [f"As drafted, {sample} would fail: {in_full(error)}"])
        rows = read_table(output, columns=list(important))
    doubts = [
        f"No field gives {column}, so {important[column]}; set columns.{column}.from, or its default."
        for column in (important if config.built_in and any(parsed.rows.values()) else ())
        if set(pc.unique(rows[column])[:3].to_pylist()) <= {None, "(not set)"}
    ]
    if rejected := sum(parsed.rejected.values()):
        doubts.append(f"As drafted, {rejected:,} rows of {sample} would be rejected.")
    return TrialRead(True, doubts + _unused_markers(source, delete_markers))
