"""Finds the changed keys in the messages of `pgoutput`, protocol version 1."""

import struct
from collections.abc import Iterator

from headrace_resources.databases import StreamLostError

BEGIN, COMMIT, RELATION, TRUNCATE = b"BCRT"
ROW_CHANGES = b"IUD"
_TEXT = ord("t")


def begun(message: bytes) -> tuple[int, int]:
    """The position of the transaction's commit, and its id."""
    position, _, transaction = struct.unpack_from(">QqI", message, 1)
    return position, transaction


def tables_of(message: bytes) -> list[int]:
    """The oids that a message is about."""
    if message[0] == TRUNCATE:
        return [oid for (oid,) in struct.iter_unpack(">I", message[6:])]
    is_about_one = message[0] == RELATION or message[0] in ROW_CHANGES
    return [int.from_bytes(message[1:5])] if is_about_one else []


def column_names(relation: bytes) -> list[str]:
    _schema, _table, rest = relation[5:].split(b"\0", 2)
    names, at = [], 3
    for _ in range(int.from_bytes(rest[1:3])):
        end = rest.index(0, at + 1)
        names.append(rest[at + 1 : end].decode())
        at = end + 9
    return names


def _rows(change: bytes) -> Iterator[list[bytes | None]]:
    """The old row, the new row, or both. None is a null, or a large value that did not change."""
    at = 5
    while at < len(change):
        row: list[bytes | None] = []
        size, at = int.from_bytes(change[at + 1 : at + 3]), at + 3
        for _ in range(size):
            if change[at] == _TEXT:
                start = at + 5
                at = start + int.from_bytes(change[at + 1 : start])
                row.append(change[start:at])
            else:
                row.append(None)
                at += 1
        yield row


def changed_keys(change: bytes, columns: list[str], key: list[str]) -> Iterator[tuple[str, ...]]:
    """One key, or the old and the new one."""
    before: dict[str, bytes | None] = {}
    for row in _rows(change):
        values = dict(zip(columns, row, strict=True))
        found = {name: before.get(name) if values.get(name) is None else values[name] for name in key}
        texts = tuple(value.decode() for value in found.values() if value is not None)
        if len(texts) < len(key):
            raise StreamLostError("a change in the log lacks the table's key")
        yield texts
        before = found
