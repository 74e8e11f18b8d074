"""Works out one sending of an export: from the model's log if that will do, else from all of its rows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from headrace_assets.exports.acknowledged import Acknowledged
from headrace_assets.exports.delivery import Delivery
from headrace_assets.exports.differences import Rows, differences, prepare_wanted, view_of
from headrace_assets.exports.records import Record, settings_of
from headrace_assets.models.change_logs import Log
from headrace_assets.models.progress import Progress
from headrace_resources.destinations import Destination
from headrace_resources.duckdb_sql import quote
from headrace_resources.ledger import Ledger
from headrace_resources.stores import Store
from headrace_resources.stores.scratch import scratch_file
from headrace_resources.warehouse import Warehouse

# Work past the limit spills to disk.
_WORK = {"memory_limit": "400MB", "threads": "2", "autoinstall_known_extensions": "false"}


@contextmanager
def workplace(
    name: str, destination: Destination, ledger: Ledger, lake: Store
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Acknowledged, Path]]:
    with ExitStack() as stack:
        (folder := stack.enter_context(scratch_file("export"))).mkdir()
        work = stack.enter_context(duckdb.connect(config={**_WORK, "temp_directory": str(folder / "spill")}))
        work.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
        state = Acknowledged(name, ledger, lake, work, stack)
        if (record := state.record).place != destination.place:
            left = {*record.former_places, *[record.place] * bool(record.batches)} - {destination.place}
            state.record = Record(
                place=destination.place,
                former_places=sorted(left),
                tries=record.tries,
                tried_at=record.tried_at,
            )
        yield work, state, folder


class Plan:
    upserts: Rows
    deletes: Rows
    has_new_key: bool

    def __init__(self, delivery: Delivery, progress: Progress, *, resync: bool) -> None:
        self.delivery, self.progress, self.resync = delivery, progress, resync
        self._log: Log | None = None
        self._types: dict[str, str] = {}

    def read(self, warehouse: Warehouse) -> None:
        selection, record, folder = self.delivery.selection, self.delivery.state.record, self.delivery.scratch
        export, model = selection.export, selection.model
        if record.settings == settings_of(export) and not (self.resync or export.looks_beyond_the_row):
            self._log = Log.since(
                warehouse, model, record.position, self.progress.builds[model.table].position
            )
        selection.save(warehouse, self._log, folder / "selected", folder / "touched")

    def compare(self, *, is_bigquery: bool) -> None:
        delivery, selection, state = self.delivery, self.delivery.selection, self.delivery.state
        for name in ["selected", "touched"] if self._log else ["selected"]:
            view_of(delivery.work, name, delivery.scratch / name, selection, is_bigquery=is_bigquery)
        self._types = prepare_wanted(delivery.work, selection, needs_key=bool(delivery.destination.key))
        if delivery.destination.rewrites:
            state.row_type = (
                f"struct({', '.join(f'{quote(name)} {kind}' for name, kind in self._types.items())})"
            )
        self.has_new_key = bool(state.record.batches) and state.record.key != self._key
        held = (
            state.rows("touched" if self._log else None)
            if state.record.batches and not self.has_new_key
            else None
        )
        self.upserts, self.deletes = differences(
            delivery.work, selection, held, delivery.scratch, resync=self.resync
        )

    @property
    def _key(self) -> dict[str, str]:
        return {name: self._types[name] for name in self.delivery.selection.key}

    def send(self) -> None:
        delivery, record = self.delivery, self.delivery.state.record
        is_first = self.resync or record.settings != settings_of(delivery.selection.export)
        is_first |= record.columns != self._types or not record.batches
        if not self._log:  # If this is cut short, the log will not tell which keys are in doubt.
            record.position, record.settings = None, ""
        if self.has_new_key:
            if not delivery.destination.rewrites:
                delivery.withdraw_all()
            record.batches = []
        former = {*record.former_columns, *record.columns} - self._types.keys()
        record.key, record.columns, record.former_columns = self._key, self._types, sorted(former)
        if is_first or self.upserts.count or self.deletes.count:
            delivery.send(self.upserts, self.deletes)
