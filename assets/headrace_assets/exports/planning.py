"""Works out one sending of an export: from the model's log if that will do, else from all of its rows."""

from dataclasses import dataclass
from pathlib import Path

from headrace_assets.exports.differences import NumberedRows, differences, prepare_wanted, view_of
from headrace_assets.exports.records import ExportRecord, settings_of
from headrace_assets.exports.selecting import Selection
from headrace_assets.exports.sending import Sender
from headrace_assets.models.change_logs import ChangeLog
from headrace_assets.models.progress import Progress
from headrace_resources.warehouse import Warehouse


@dataclass(frozen=True)
class SavedSelection:
    """What an export has taken out of the warehouse. From here on it needs no writer lock."""

    selection: Selection
    progress: Progress
    lineage: str
    # Whether the files hold only the keys that have changed.
    is_from_log: bool
    is_bigquery: bool


def save_selection(
    warehouse: Warehouse,
    selection: Selection,
    progress: Progress,
    record: ExportRecord,
    lineage: str,
    folder: Path,
    *,
    resync: bool,
) -> SavedSelection:
    export, model, log = selection.export, selection.model, None
    is_unchanged = record.settings == settings_of(export) and record.lineage == lineage
    if is_unchanged and not (resync or export.looks_beyond_the_row):
        log = ChangeLog.since(warehouse, model, record.position, progress.builds[model.log_name])
    selection.save(warehouse, log, folder / "selected", folder / "touched")
    return SavedSelection(selection, progress, lineage, bool(log), warehouse.kind == "bigquery")


class ExportPlan:
    """The rows to write and to delete, found by comparing the saved selection with the keys sent."""

    def __init__(self, sender: Sender, saved: SavedSelection, *, resync: bool) -> None:
        self.sender, self.saved, self.resync = sender, saved, resync
        selection, work, record = saved.selection, sender.work, sender.sent.record
        for name in ["selected", "touched"] if saved.is_from_log else ["selected"]:
            view_of(work, name, sender.scratch / name, selection, is_bigquery=saved.is_bigquery)
        self._types = prepare_wanted(work, selection, needs_key=bool(sender.destination.key))
        self._key = {name: self._types[name] for name in selection.key}
        self.has_new_key = bool(record.batches) and record.key != self._key
        held = None
        if record.batches and not self.has_new_key:
            held = sender.sent.rows("touched" if saved.is_from_log else None)
        self.upserts, self.deletes = differences(work, selection, held, sender.scratch, resync=resync)

    def send(self) -> None:
        sender, record = self.sender, self.sender.sent.record
        is_as_before = (record.settings, record.columns) == (settings_of(sender.export), self._types)
        # A call with no changes still makes the table or file, and gives it the present columns.
        needs_a_call = self.resync or not is_as_before or not record.batches
        if not self.saved.is_from_log:  # If this is cut short, the log will not tell which keys are in doubt.
            record.forget_position()
        if self.has_new_key:
            if not sender.destination.rewrites:
                everything = f"from {sender.sent.rows()}"
                sender.delete(NumberedRows.saved(sender.work, everything, sender.scratch / "withdrawn"))
            record.batches = []
        former = {*record.former_columns, *record.columns} - self._types.keys()
        record.key, record.columns, record.former_columns = self._key, self._types, sorted(former)
        if needs_a_call or self.upserts.count or self.deletes.count:
            sender.send(self.upserts, self.deletes)
