"""Hands changes to a destination, and remembers them before and after each call."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from headrace_assets.exports.acknowledged import HASH, PEOPLE, ROW, Acknowledged
from headrace_assets.exports.differences import PLACE, Rows, as_batch
from headrace_assets.exports.selecting import Selection
from headrace_resources.destinations import Changes, Destination, RefusedError, RetryLaterError
from headrace_resources.duckdb_sql import quote
from headrace_resources.notices import notify


def _slice(rows: Rows, start: int, size: int) -> str:
    return f"(from {rows.sql} where {PLACE} >= {start} and {PLACE} < {start + size})"


@dataclass
class Delivery:
    name: str
    destination: Destination
    selection: Selection
    state: Acknowledged
    work: DuckDBPyConnection
    scratch: Path
    # How many rows the destination has turned down, by reason.
    rejected: Counter[str] = field(default_factory=Counter)

    def send(self, upserts: Rows, deletes: Rows) -> None:
        """Makes one call even with no changes. Deletions go first."""
        total = upserts.count + deletes.count
        size = self.destination.rows_per_call or total or 1
        for start in range(0, total or 1, size):
            notify(f"Export {self.name}: {start:,} of {total:,} changes sent", passing=True)
            self._call(
                _slice(upserts, start - deletes.count, size),
                _slice(deletes, start, size),
                max(0, start - deletes.count),
            )

    def withdraw_all(self) -> None:
        """Under the key and columns that were sent, which the model may no longer have."""
        record = self.state.record
        held = Rows.saved(self.work, f"from {self.state.rows()}", self.scratch / "withdrawn")
        nulls = ", ".join(f"null::{kind} as {quote(name)}" for name, kind in record.columns.items())
        nothing = Rows(f"(select {nulls}, {HASH}, {PEOPLE}, {PLACE} from {held.sql} limit 0)", 0)
        before = replace(self.selection, key=list(record.key), columns=list(record.columns))
        replace(self, selection=before).send(nothing, held)

    def _call(self, upserts: str, deletes: str, first: int) -> None:
        state, record, selection, sql = self.state, self.state.record, self.selection, self.work.sql
        follows_others = any(batch.rows for batch in record.batches)
        record.batches.append(batch := state.stored(as_batch(selection, state, upserts, deletes)))
        state.save()
        changes = Changes(
            export=self.name,
            id=batch.file,
            key=list(record.key),
            columns=selection.columns,
            former_columns=record.former_columns,
            upserts=sql(f"select {', '.join(map(quote, selection.sent))} from {upserts}"),
            deletes=sql(f"select {', '.join(map(quote, record.key))} from {deletes}"),
            follows_others=follows_others,
            scratch=self.scratch,
        )
        if state.row_type:
            changes.everything = sql(
                f"select {ROW}.* from {state.rows(if_all_arrives=True)} where {ROW} is not null"
            )
        try:
            self.destination.send(changes)
        except RefusedError:
            record.batches.pop()
            raise
        except RetryLaterError as error:
            record.not_before = time.time() + error.seconds
            raise
        finally:
            state.save()
        if changes.rejected:
            self.rejected.update(changes.rejected.values())
            places = f"select unnest({[first + place for place in changes.rejected]})"
            doubted = (
                f"(select * replace (null::ubigint as {HASH}) from {upserts} where {PLACE} in ({places}))"
            )
            record.batches.append(
                state.stored(as_batch(selection, state, doubted, f"(from {deletes} limit 0)"))
            )
        batch.is_acknowledged = True
        state.save()
