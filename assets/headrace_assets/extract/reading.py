"""Cuts a snapshot and a change stream into pages, each with the place to go on from."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, cast

import bson
from bson.raw_bson import RawBSONDocument

from headrace_resources.config.mongodb import DELETED
from headrace_resources.digests import digest
from headrace_resources.mongodb import RAW, Collection, StreamLostError

PAGE_BYTES = 24 * 2**20
# A snapshot resumes at any of these that has not been deleted meanwhile.
_LANDMARKS = 20
_OF_A_DOCUMENT = ("insert", "update", "replace", "delete")


def _documents(batch: bytes) -> Iterator[slice]:
    start = 0
    while start < len(batch):
        yield slice(start, start := start + int.from_bytes(batch[start : start + 4], "little"))


def landmark(document: RawBSONDocument) -> str:
    return digest(bson.encode({"_id": document["_id"]}).hex())


def page_of(batches: Iterator[bytes]) -> list[bytes]:
    """Empty at the end."""
    page: list[bytes] = []
    while sum(map(len, page)) < PAGE_BYTES and (batch := next(batches, None)):
        page.append(batch)
    return page


def snapshot_page(
    collection: Collection, after: RawBSONDocument | None
) -> tuple[list[bytes], list[RawBSONDocument]]:
    """The page, and its last documents. Each is a new query, so none is older than the changes before it."""
    with closing(cast(Any, collection.batches_from(after))) as batches:
        first = next(batches, b"")
        for head in islice(_documents(first), 1):
            if after is not None and landmark(RawBSONDocument(first[head], RAW)) == landmark(after):
                first = first[head.stop :]
        page = page_of(filter(None, chain([first], batches)))
    last = page[-1] if page else b""
    return page, [RawBSONDocument(last[place], RAW) for place in list(_documents(last))[-_LANDMARKS:]]


def find_landmark(collection: Collection, landmarks: tuple[str, ...]) -> RawBSONDocument | None:
    return (
        next((found for found in collection.ids() if landmark(found) in landmarks), None)
        if landmarks
        else None
    )


@dataclass(frozen=True)
class Changes:
    documents: list[bytes]
    at: int
    seen: int


def change_pages(
    collection: Collection, at: int, seen: int, *, deletes: bool, page_bytes: int | None = None
) -> Iterator[Changes]:
    """Up to now, with each document's last state. The last page may be empty."""
    if (now := collection.now()) < at - 1:
        raise StreamLostError("the server has gone back in time, as after a restore")
    latest: dict[bytes, bytes] = {}
    size, start, skipped = 0, at, seen
    for moment, event in collection.changes(at, now):
        if event is not None and moment == start and skipped:
            skipped -= 1
            continue
        if moment > at:
            at, seen = moment, 0
        if event is None:
            break
        seen += 1
        if (kind := event["operationType"]) not in _OF_A_DOCUMENT:
            raise StreamLostError(f"the collection went through a {kind}")
        key = event["documentKey"]
        if kind == "delete":
            document = bson.encode({"_id": key["_id"], DELETED: True}) if deletes else b""
        else:
            # A look-up finds nothing after a delete, which is yet to come, but also after a rename.
            document = bytes(found.raw) if (found := event.get("fullDocument")) is not None else b""
        if document:
            latest.pop(bytes(key.raw), None)
            latest[bytes(key.raw)], size = document, size + len(document)
        if size >= (page_bytes or PAGE_BYTES):
            yield Changes(list(latest.values()), at, seen)
            latest, size = {}, 0
    yield Changes(list(latest.values()), at, seen)
