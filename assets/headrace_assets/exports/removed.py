"""Destinations that no export keeps up any more. Every erasure names them, since it cannot reach them."""

from collections.abc import Mapping

from headrace_assets.exports.records import ExportRecord
from headrace_assets.exports.sent_keys import FOLDER
from headrace_resources.config.exports import Export
from headrace_resources.ledger import Ledger
from headrace_resources.stored import Note
from headrace_resources.stores import Store

_ABANDONED = Note("abandoned_destinations", list[str], default=list)


def forget_removed_exports(exports: Mapping[str, Export], ledger: Ledger, lake: Store) -> list[str]:
    """Deletes the keys that removed exports had sent. Returns every destination that was ever left."""
    files = {entry.path: entry.path.split("/")[1] for entry in lake.list(FOLDER)}
    removed = set(files.values()) - exports.keys()
    places = set(_ABANDONED.read(ledger))
    for name in [*exports, *removed]:
        record = ExportRecord.of(ledger, name)
        places.update(record.former_places)
        if name in removed and record.place:
            places.add(record.place)
    _ABANDONED.write(ledger, sorted(places))
    for name in removed:
        ExportRecord().save(ledger, name)
    for path, name in files.items():
        if name in removed:
            lake.delete(path)
    # An export that came back to a place does not know the rows of the one before it, so the place stays.
    return sorted(places)
