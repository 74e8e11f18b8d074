"""Hands changes to a destination, and records their keys before and after each call."""

import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection

from headrace_assets.exports.differences import PLACE, NumberedRows, as_key_file
from headrace_assets.exports.sent_keys import HASH, PEOPLE, ROW, SentKeys
from headrace_resources.config.exports import Export
from headrace_resources.destinations import Changes, Destination, EmptiedError, RefusedError, RetryLaterError
from headrace_resources.duckdb_sql import quote
from headrace_resources.notices import notify


def _slice(rows: NumberedRows, start: int, size: int) -> str:
    return f"(from {rows.sql} where {PLACE} >= {start} and {PLACE} < {start + size})"


@dataclass
class Sender:
    """It sends under the key and columns of the record, so it needs neither the model nor the warehouse."""

    name: str
    export: Export
    destination: Destination
    sent: SentKeys
    work: DuckDBPyConnection
    scratch: Path
    # How many rows the destination has turned down, by reason.
    rejected: Counter[str] = field(default_factory=Counter)

    def send(self, upserts: NumberedRows, deletes: NumberedRows) -> None:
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

    def delete(self, rows: NumberedRows) -> None:
        """`rows` are some of those that were sent."""
        nulls = ", ".join(f"null::{kind} as {quote(name)}" for name, kind in self.sent.record.columns.items())
        no_rows = f"(select {nulls}, {HASH}, {PEOPLE}, {PLACE} from {rows.sql} limit 0)"
        self.send(NumberedRows(no_rows, 0), rows)

    def _changes(self, id: str, upserts: str, deletes: str, *, follows_others: bool) -> Changes:
        record, listed, sql = self.sent.record, self.export.columns, self.work.sql
        changes = Changes(
            export=self.name,
            id=id,
            key=list(record.key),
            columns=[
                name for name in record.columns if name not in record.key or not listed or name in listed
            ],
            former_columns=record.former_columns,
            upserts=sql(f"select {', '.join(map(quote, record.columns))} from {upserts}"),
            deletes=sql(f"select {', '.join(map(quote, record.key))} from {deletes}"),
            follows_others=follows_others,
            scratch=self.scratch,
        )
        if self.sent.keeps_rows:
            held = self.sent.rows(if_all_arrives=True)
            changes.everything = sql(f"select {ROW}.* from {held} where {ROW} is not null")
        return changes

    def _call(self, upserts: str, deletes: str, first: int) -> None:
        """`first` is the number of the first of `upserts` among all."""
        sent, record = self.sent, self.sent.record
        follows_others = any(earlier.rows for earlier in record.batches)
        key_file = sent.stored(as_key_file(sent, upserts, deletes))
        record.batches.append(key_file)
        sent.save()
        changes = self._changes(key_file.file, upserts, deletes, follows_others=follows_others)
        try:
            self.destination.send(changes)
        except EmptiedError:
            record.batches = []
            record.forget_position()
            raise
        except RefusedError:
            record.batches.pop()
            raise
        except RetryLaterError as error:
            record.not_before = time.time() + error.seconds
            raise
        finally:
            sent.save()
        if changes.rejected:
            self.rejected.update(changes.rejected.values())
            places = f"select unnest({[first + place for place in changes.rejected]})"
            doubted = (
                f"(select * replace (null::ubigint as {HASH}) from {upserts} where {PLACE} in ({places}))"
            )
            record.batches.append(sent.stored(as_key_file(sent, doubted, f"(from {deletes} limit 0)")))
        key_file.is_acknowledged = True
        sent.save()
