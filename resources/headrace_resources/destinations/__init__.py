"""Where exports go. A destination is given `Changes`, and stores them in Postgres, a file or Segment.

It only applies them. Headrace works them out, and remembers what was sent.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyRelation

from headrace_resources.errors import HeadraceError

Row = dict[str, Any]


class RefusedError(HeadraceError):
    """It is certain that none of these changes took effect."""


class EmptiedError(RefusedError):
    """What was sent before is gone, so all rows must be sent."""


class RetryLaterError(HeadraceError):
    """The destination has asked to be left alone for a while."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def _rows(relation: DuckDBPyRelation) -> Iterator[Row]:
    names = relation.columns
    return (dict(zip(names, row, strict=True)) for row in relation.iter_rows())


@dataclass
class Changes:
    """What one call sends, with no key twice. After a kill or an error the same changes may come again."""

    export: str
    # Differs for every call.
    id: str
    key: list[str]
    # The export's columns. The rows also have those of the key.
    columns: list[str]
    # Columns that were sent once, and are no longer exported.
    former_columns: list[str]
    # New and changed rows, and the keys of rows to delete.
    upserts: DuckDBPyRelation
    deletes: DuckDBPyRelation
    # Whether the destination should hold rows of this export already.
    follows_others: bool
    # For temporary files. It is removed afterwards.
    scratch: Path
    # All rows, with the changes made, for a destination that `rewrites`.
    everything: DuckDBPyRelation | None = None
    rejected: dict[int, str] = field(default_factory=dict)

    def upserted_rows(self) -> Iterator[Row]:
        return _rows(self.upserts)

    def deleted_keys(self) -> Iterator[Row]:
        return _rows(self.deletes)

    def reject(self, place: int, reason: str) -> None:
        """Turns down one of `upserted_rows`, counted from 0. The export fails, and offers it again later."""
        self.rejected[place] = reason


class Destination(ABC):
    # Progress is remembered after each call of `send`. With None, one call gets all changes.
    rows_per_call: int | None = None
    # True if the destination cannot change single rows, and needs `Changes.everything`.
    rewrites = False
    # Columns by which the destination knows rows. They replace the export's key; rows without are left out.
    key: Sequence[str] = ()

    @property
    def place(self) -> str:
        """Names the destination in messages, with no secret. At a new place, an export starts afresh."""
        return type(self).__name__

    @abstractmethod
    def send(self, changes: Changes) -> None:
        """Returns once the changes are stored for good, and otherwise raises."""
