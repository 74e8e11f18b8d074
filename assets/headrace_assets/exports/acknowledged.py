"""What a destination holds: the key and hash of each row sent, in Parquet files in the lake.

A batch is stored before it is sent. So after a kill its keys are known to be in doubt, and are sent again or
deleted, whatever the model holds by then.
"""

import uuid
from contextlib import ExitStack
from pathlib import Path

from duckdb import DuckDBPyConnection

from headrace_assets.exports.records import Batch, Record
from headrace_assets.publish.parquet_files import copy, read_parquet
from headrace_resources.duckdb_sql import quote
from headrace_resources.ledger import Ledger
from headrace_resources.stores import Store

FOLDER = "_exports/"
# Beside the key. HASH is null while in doubt. ROW is the whole row, for a destination that rewrites.
HASH, PEOPLE, ROW, GONE = "_headrace_hash", "_headrace_people", "_headrace_row", "_headrace_gone"
_MOST_BATCHES = 16


def same_key(key: list[str], left: str, right: str) -> str:
    return " and ".join(f"{left}.{name} is not distinct from {right}.{name}" for name in map(quote, key))


class Acknowledged:
    """Callers hold the writer lock."""

    def __init__(
        self, name: str, ledger: Ledger, lake: Store, work: DuckDBPyConnection, stack: ExitStack
    ) -> None:
        self._name, self._ledger, self._lake, self._work, self._stack = name, ledger, lake, work, stack
        self.record = Record.of(ledger, name)
        # The type of ROW, if rows are kept.
        self.row_type: str | None = None
        self._copies: dict[str, Path] = {}

    def save(self) -> None:
        self.record.save(self._ledger, self._name)

    def _select(self, batch: Batch, place: int) -> str:
        if batch.file not in self._copies:
            self._copies[batch.file] = self._stack.enter_context(self._lake.local_copy(batch.file))
        columns = [*map(quote, self.record.key), PEOPLE, f"{place} as _place"]
        columns += [f"try_cast({ROW} as {self.row_type}) as {ROW}"] * bool(self.row_type)
        columns += [HASH, GONE] if batch.is_acknowledged else [f"null::ubigint as {HASH}", f"false as {GONE}"]
        return f"select {', '.join(columns)} from {read_parquet([self._copies[batch.file]])}"

    def _last_words(self, batches: list[Batch], among: str | None = None) -> str:
        """The first batch is by far the largest, so it is only streamed past the others."""
        key = list(self.record.key)
        selects = [self._select(batch, place) for place, batch in enumerate(batches)]
        if among:
            selects = [
                f"from ({s}) as sent semi join {among} on {same_key(key, 'sent', among)}" for s in selects
            ]
        first, later = selects[0], " union all ".join(f"({select})" for select in selects[1:])
        if later:
            newest = f"row_number() over (partition by {', '.join(map(quote, key))} order by _place desc) = 1"
            first = (
                f"(from ({first}) as sent anti join ({later}) as later on {same_key(key, 'sent', 'later')}) "
                f"union all (from ({later}) qualify {newest})"
            )
        return f"select * exclude (_place) from ({first})"

    def rows(self, among: str | None = None, *, if_all_arrives: bool = False) -> str:
        """SQL for what the destination may hold, of all keys or those in a table. It needs a batch."""
        batches = list(self.record.batches)
        if if_all_arrives:
            batches[-1] = batches[-1].model_copy(update={"is_acknowledged": True})
        return f"(from ({self._last_words(batches, among)}) where not {GONE})"

    def stored(self, select: str) -> Batch:
        # Not .parquet, which in the lake is a landing file's rows.
        file = f"{FOLDER}{self._name}/{uuid.uuid4().hex}.sent"
        with self._lake.writing(file) as path:
            return Batch(file=file, rows=copy(self._work, select, path))

    def merge(self, *, whole: bool = False) -> None:
        """Keeps the batches few. Only a whole merge forgets the keys that were deleted."""
        batches = self.record.batches
        if len(batches) > 1 and (whole or sum(batch.rows for batch in batches[1:]) * 4 > batches[0].rows):
            batches[:] = [self.stored(f"from {self.rows()}")]
        elif len(batches) > _MOST_BATCHES:
            batches[1:] = [self.stored(self._last_words(batches[1:]))]
        else:
            return
        batches[-1].is_acknowledged = True
        self.save()

    def remove_unused_files(self) -> None:
        used = {batch.file for batch in Record.of(self._ledger, self._name).batches}
        for entry in list(self._lake.list(f"{FOLDER}{self._name}/")):
            if entry.path not in used:
                self._lake.delete(entry.path)
