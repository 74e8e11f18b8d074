"""How each export stands. It is in the ledger, so that telling what is due needs no warehouse."""

import time
from collections.abc import Mapping

from pydantic import BaseModel

from headrace_assets.lake.erased import erased_count
from headrace_assets.models.change_logs import Position
from headrace_resources.config.exports import Export
from headrace_resources.digests import digest
from headrace_resources.ledger import Ledger
from headrace_resources.stored import Note

_OFFERED = Note("exportable", dict[str, Position], default=dict)
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 30, 900
_CLOCK_SECONDS = 3600


class Batch(BaseModel):
    """A file of keys that were sent. Until it is acknowledged, they may or may not have arrived."""

    file: str
    rows: int
    is_acknowledged: bool = False


class Record(BaseModel):
    place: str = ""
    former_places: list[str] = []
    # Names, with their types.
    key: dict[str, str] = {}
    columns: dict[str, str] = {}
    former_columns: list[str] = []
    # Oldest first. A key's last batch says what the destination holds.
    batches: list[Batch] = []

    # As they were when the destination last had everything.
    settings: str = ""
    position: Position | None = None
    erased: int = 0
    offered: str = ""

    # Tries since then, and when the last began.
    tries: int = 0
    tried_at: float = 0
    not_before: float = 0

    @classmethod
    def of(cls, ledger: Ledger, name: str) -> "Record":
        return _RECORD.of(name).read(ledger)

    def save(self, ledger: Ledger, name: str) -> None:
        _RECORD.of(name).write(ledger, self)

    @property
    def is_resting(self) -> bool:
        rest = (
            min(_FIRST_REST_SECONDS * 2 ** min(self.tries - 1, 10), _LONGEST_REST_SECONDS)
            if self.tries
            else 0
        )
        return time.time() < max(self.tried_at + rest, self.not_before)


_RECORD = Note("export:{}", Record, default=Record)


def settings_of(export: Export) -> str:
    return digest(export.model_dump())


def offer(ledger: Ledger, tested: Mapping[str, Position]) -> None:
    """Notes, by model, what has passed its tests."""
    if offered(ledger) != tested:
        _OFFERED.write(ledger, dict(sorted(tested.items())))


def offered(ledger: Ledger) -> dict[str, Position]:
    return _OFFERED.read(ledger)


def due_exports(exports: Mapping[str, Export], ledger: Ledger, *, is_unattended: bool = False) -> list[str]:
    """Unattended, one that fails is tried ever later, and one that reads the clock once an hour."""
    if not exports:
        return []
    positions, erased, due = offered(ledger), erased_count(ledger), []
    for name, export in exports.items():
        record = Record.of(ledger, name)
        may_have_moved = export.looks_beyond_the_row and (
            not is_unattended
            or record.offered != digest(positions)
            or time.time() > record.tried_at + _CLOCK_SECONDS
        )
        is_behind = record.settings != settings_of(export) or record.erased != erased or record.tries
        has_moved = positions.get(export.model, record.position) != record.position
        if (is_behind or has_moved or may_have_moved) and not (is_unattended and record.is_resting):
            due.append(name)
    return due


def needed_positions(exports: Mapping[str, Export], ledger: Ledger) -> list[tuple[str, Position]]:
    """Models, and where an export will go on reading their logs. None may keep an erased person in one."""
    return [
        (export.model, record.position)
        for name, export in exports.items()
        if (record := Record.of(ledger, name)).position
        and record.erased == erased_count(ledger)
        and not export.looks_beyond_the_row
    ]
