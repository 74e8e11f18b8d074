"""The replication slot that keeps a database's changes until every table's reader has taken them."""

import mmap
import select
import struct
import tempfile
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from psycopg2 import errors

from headrace_resources.databases import StreamLostError
from headrace_resources.errors import HeadraceError
from headrace_resources.postgres import pgoutput
from headrace_resources.postgres.catalogue import PUBLICATION
from headrace_resources.postgres.connection import Connection

_PATIENCE_SECONDS = 45
# Before each message in a backlog: the position of its transaction's commit, and its size.
_HEADER = struct.Struct("<QI")
_OLDEST_VERSION = 13
_SERVER = """
select
    (select system_identifier from pg_control_system()) || ' ' || (
        select oid from pg_database where datname = current_database()
    ),
    exists(
        select from pg_roles
        where rolname = current_user and (rolreplication or rolsuper)
            or rolname = 'rds_replication' and pg_has_role(oid, 'member')
    ),
    current_setting('wal_level') = 'logical' and not pg_is_in_recovery()
        and current_setting('server_version_num')::int >= %s * 10000
"""
_SLOT = """
select
    (confirmed_flush_lsn - '0/0')::bigint, coalesce(pg_current_wal_lsn() - restart_lsn, 0)::bigint,
    wal_status is not distinct from 'lost'
from pg_replication_slots
where slot_name = %s
"""
_WRITERS = """
select virtualtransaction from pg_locks
where database = (select oid from pg_database where datname = current_database())
    and relation = any(%s::oid[]) and mode = 'RowExclusiveLock' and granted
"""


class Server(NamedTuple):
    # Tells the database from any other, whatever its host is called.
    database: str
    may_replicate: bool
    can_decode: bool


def read_server(connection: Connection) -> Server:
    return Server(*connection.query(_SERVER, _OLDEST_VERSION)[0])


class SlotState(NamedTuple):
    # Commits before this position are gone from the slot. None while the slot is being made.
    confirmed: int | None
    held_bytes: int
    is_lost: bool


@dataclass(frozen=True)
class Backlog:
    """The messages of all commits from `start` up to `end`. One reading serves all the database's tables."""

    start: int
    end: int
    read_at: float
    # By table: the position of the last commit that changed it.
    last_changes: dict[int, int]
    content: bytes | mmap.mmap

    def changes_any(self, tables: Collection[int], since: int) -> bool:
        return any(self.last_changes.get(oid, -1) >= since for oid in tables)

    def _messages(self) -> Iterator[tuple[int, bytes]]:
        at = 0
        while at < len(self.content):
            position, size = _HEADER.unpack_from(self.content, at)
            at += _HEADER.size + size
            yield position, self.content[at - size : at]

    def changed_keys(
        self, tables: set[int], key: list[str], since: int
    ) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Each with the position of its commit, in the order of the commits."""
        columns: dict[int, list[str]] = {}
        for position, message in self._messages() if self.changes_any(tables, since) else ():
            for oid in tables.intersection(pgoutput.tables_of(message)):
                if message[0] == pgoutput.RELATION:
                    columns[oid] = pgoutput.column_names(message)
                elif position >= since:
                    if message[0] == pgoutput.TRUNCATE:
                        raise StreamLostError("the table was truncated")
                    yield from (
                        (position, found) for found in pgoutput.changed_keys(message, columns[oid], key)
                    )


_backlogs: dict[str, Backlog] = {}
_reading: dict[str, threading.Lock] = defaultdict(threading.Lock)


def _wait_until(is_done: Callable[[], object], trouble: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise HeadraceError(f"{trouble}; the next run tries again")
        time.sleep(0.02)


def _stream(cursor: Any, start: int, goal: int) -> Iterator[tuple[int, bytes]]:
    """Each message with the position up to which all commits are then whole. The last is empty.

    It sends the server no feedback. With any feedback, psycopg2 confirms the position of the last
    keepalive by itself, which would move the slot past the checkpoints.
    """
    reached, is_in_transaction = start, False
    while is_in_transaction or reached < goal:
        if message := cursor.read_message():
            if (kind := message.payload[0]) in (pgoutput.BEGIN, pgoutput.COMMIT):
                is_in_transaction = kind == pgoutput.BEGIN
            yield reached, message.payload
        if not is_in_transaction:
            reached = max(reached, cursor.wal_end)
        if not message and (is_in_transaction or reached < goal):
            select.select([cursor], [], [], 1)
    yield reached, b""


class Slot:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name = connection, name

    def state(self) -> SlotState | None:
        return next((SlotState(*row) for row in self._connection.query(_SLOT, self.name)), None)

    def now(self) -> int:
        """The position up to which the server's log is on disk."""
        return int(self._connection.value("select pg_current_wal_flush_lsn() - '0/0'"))

    def _when_free(self, action: Callable[[], object]) -> None:
        """Only one session at a time can use a slot."""

        def is_done() -> bool:
            with suppress(errors.ObjectInUse):
                action()
                return True
            return False

        _wait_until(is_done, f"another session is using the slot {self.name}")

    def drop(self) -> None:
        with suppress(errors.UndefinedObject):
            self._when_free(lambda: self._connection.query("select pg_drop_replication_slot(%s)", self.name))

    def _create(self) -> None:
        create = "select pg_create_logical_replication_slot(%s, 'pgoutput')"
        try:
            with suppress(errors.DuplicateObject):
                self._connection.query(create, self.name)
        except errors.LockNotAvailable:
            raise HeadraceError(
                "a new slot must wait for the server's open transactions, and one goes on; "
                "the next run tries again"
            ) from None

    def _is_made(self) -> bool:
        state = self.state()
        return state is None or state.confirmed is not None

    def _confirmed(self) -> int:
        if not (state := self.state()) or state.confirmed is None:
            raise StreamLostError(f"the slot {self.name} is gone")
        if state.is_lost:
            raise StreamLostError(f"the slot {self.name} outgrew max_slot_wal_keep_size, and was lost")
        return state.confirmed

    def begin(self, tables: Collection[int]) -> tuple[int, int]:
        """A position before which every change of the tables is visible now, and where the slot stands."""
        if (state := self.state()) and state.is_lost:
            self.drop()
        if not self.state():
            self._create()
        _wait_until(self._is_made, f"another session is still making the slot {self.name}")
        confirmed, position = self._confirmed(), self.now()
        # What they wrote before the table was published never comes in the stream.
        writers = set(self._connection.query(_WRITERS, list(tables)))
        _wait_until(
            lambda: writers.isdisjoint(self._connection.query(_WRITERS, list(tables))),
            "a snapshot must wait for the transactions that are writing to the table, and one goes on",
        )
        return position, confirmed

    def advance(self, position: int) -> None:
        """Lets the server remove its log before the position."""
        advance = """
            select pg_replication_slot_advance(slot_name, %s) from pg_replication_slots
            where slot_name = %s and confirmed_flush_lsn - '0/0' < %s and wal_status <> 'lost'
        """
        target = f"{position >> 32:X}/{position & 0xFFFFFFFF:X}"
        self._when_free(lambda: self._connection.query(advance, target, self.name, position))

    def _are_visible(self, transactions: Collection[int]) -> bool:
        """A commit is in the log before other sessions see it, for long if it waits for a standby."""
        _, upcoming, running = self._connection.value("select pg_current_snapshot()::text").split(":")
        # The stream has only the lower 32 bits of an id.
        first_unseen, unseen = int(upcoming), {int(xid) % 2**32 for xid in running.split(",") if xid}
        return not any(xid in unseen or (xid - first_unseen) % 2**32 < 2**31 for xid in transactions)

    def _read_into(self, file: IO[bytes]) -> Backlog:
        read_at, goal, transactions = time.time(), self.now(), array("I")
        if (start := self._confirmed()) >= goal:
            return Backlog(start, start, read_at, {}, b"")
        position, end, last_changes = 0, 0, dict[int, int]()
        with self._connection.replication_cursor() as cursor:
            options = {"proto_version": "1", "publication_names": PUBLICATION}
            self._when_free(lambda: cursor.start_replication(self.name, options=options, status_interval=1e8))
            start = self._confirmed()  # Now no other session can move it.
            for reached, message in _stream(cursor, start, goal):
                if not message:
                    end = reached
                elif message[0] == pgoutput.BEGIN:
                    position, transaction = pgoutput.begun(message)
                    transactions.append(transaction)
                elif tables := pgoutput.tables_of(message):
                    file.write(_HEADER.pack(position, len(message)) + message)
                    last_changes.update(dict.fromkeys(tables, position))
        _wait_until(lambda: self._are_visible(transactions), "a commit is waiting for a synchronous standby")
        file.flush()
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
        return Backlog(start, end, read_at, last_changes, content)

    def _read(self) -> Backlog:
        try:
            with tempfile.TemporaryFile() as file:
                return self._read_into(file)
        except errors.UndefinedObject:
            # A slot cannot get past a change that was made while the publication was missing.
            self.drop()
            raise StreamLostError(f"the publication {PUBLICATION} was missing for a while") from None

    def backlog(self, position: int, confirmed: int, as_of: float) -> Backlog:
        """Has every commit from `position` to the time `as_of`. `confirmed` is where the slot last stood."""

        def fits(backlog: Backlog) -> bool:
            return confirmed <= backlog.start <= position <= backlog.end

        with _reading[self.name]:
            backlog = _backlogs.get(self.name)
            if not (backlog and backlog.read_at >= as_of and fits(backlog)):
                backlog = _backlogs[self.name] = self._read()
        if backlog.start > position:
            raise StreamLostError(
                "the slot is past the last change that was read, as after a restored ledger"
            )
        if not fits(backlog):
            raise StreamLostError("the server has gone back in its log, as after a crash or a restore")
        return backlog
