"""Keeps the lake equal to a collection.

The stream starts before the snapshot and is read between its pages, so whatever changes under the snapshot
is delivered again after it. A page reaches the ledger before its checkpoint, so a kill only repeats rows.
"""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any, Protocol

from headrace_assets.extract import reading
from headrace_assets.extract.feeds import Checkpoint, Feed, Health
from headrace_resources.errors import HeadraceError, without_values
from headrace_resources.ledger import Ledger
from headrace_resources.mongodb import Collection, Description, StreamLostError
from headrace_resources.notices import notify, summarize

_MOST_SNAPSHOTS = 3


class Pages(Protocol):
    """The next stage. It is called under the writer lock, which keeps erasures and loads out."""

    def add(self, feed: Feed, number: int, day: str, page: list[bytes]) -> int:
        """Returns the rows."""

    def numbers_by_content(self, feed: Feed) -> dict[str, int]: ...

    def content_of(self, page: list[bytes]) -> str: ...

    def withdraw(self, feed: Feed, before: int, sparing: Iterable[int] = ()) -> None: ...


class Work(Enum):
    NONE = auto()
    CHANGES = auto()
    SNAPSHOT = auto()
    # Its health has the error.
    BLOCKED = auto()


class _OvertakenError(Exception):
    """Another process has the lock, or has moved the checkpoint."""


def _do_not_wait(_: str) -> None:
    raise _OvertakenError


class Extractor:
    def __init__(self, feed: Feed, ledger: Ledger, pages: Pages) -> None:
        self.feed, self._ledger, self._pages = feed, ledger, pages
        self._place, self._rows = Checkpoint(), 0
        self._idle: reading.Changes | None = None

    @contextmanager
    def _committing(self, *, wait: bool = True, **moved: Any) -> Iterator[None]:
        with self._ledger.writer_lock(
            lambda said: notify(said, passing=True) if wait else _do_not_wait(said)
        ):
            if Checkpoint.of(self._ledger, self.feed) != self._place:
                raise _OvertakenError
            yield
            self._place = self._place.model_copy(update=moved)
            self._ledger.set_note(self.feed.name, self._place.model_dump_json())

    def _move(self, **moved: Any) -> None:
        with self._committing(**moved):
            pass

    def _deliver(self, page: list[bytes], **moved: Any) -> None:
        number, day = self._place.page, max(datetime.now(UTC).date().isoformat(), self._place.day)
        with self._committing(page=number + bool(page), day=day, **moved):
            if page:
                self._rows += self._pages.add(self.feed, number, day, page)
                notify(f"Extracted {self._rows:,} documents for {self.feed.name}", passing=True)

    def _begin_snapshot(self, collection: Collection, found: Description) -> None:
        first = self._place.page + 1  # A killed run may have left a page that the checkpoint lacks.
        at = collection.now() + 1 if found.has_stream else 0
        self._move(identity=found.identity, page=first, at=at, seen=0, landmarks=(), snapshot_from=first)

    def _end_snapshot(self, collection: Collection, sparing: Iterable[int] = ()) -> None:
        """Only now do the earlier rows go, and with them what was deleted unseen."""
        if collection.describe().identity != self._place.identity:  # It would have looked like the end.
            raise StreamLostError("the collection was replaced")
        with self._committing(snapshot_from=None, landmarks=()):
            if self.feed.deletes:
                self._pages.withdraw(self.feed, self._place.snapshot_from or 0, sparing)

    def _changes(self, collection: Collection, page_bytes: int | None = None) -> Iterator[reading.Changes]:
        at, seen = self._place.at, self._place.seen
        return reading.change_pages(collection, at, seen, deletes=self.feed.deletes, page_bytes=page_bytes)

    def _catch_up(self, collection: Collection) -> float:
        """Returns the time up to which it has read."""
        began = time.time()
        for changes in self._changes(collection):
            self._deliver(changes.documents, at=changes.at, seen=changes.seen)
        return began

    def _follow(self, collection: Collection) -> float:
        current_at = self._catch_up(collection)
        if self._place.snapshot_from is not None:
            after = reading.find_landmark(collection, self._place.landmarks)
            while (read := reading.snapshot_page(collection, after))[0]:
                page, last = read
                self._deliver(page, landmarks=tuple(map(reading.landmark, last)))
                after = last[-1]
                self._catch_up(collection)  # Else a long snapshot would outlast the oplog.
            current_at = self._catch_up(collection)
            self._end_snapshot(collection)
        return current_at

    def _copy(self, collection: Collection) -> float:
        """With no stream to mend it, a snapshot is read in one go. Pages that did not change stay."""
        began, batches, unchanged = time.time(), collection.batches(), []
        known = self._pages.numbers_by_content(self.feed)
        while page := reading.page_of(batches):
            if (number := known.get(self._pages.content_of(page))) is None:
                self._deliver(page)
            else:
                unchanged.append(number)
        self._end_snapshot(collection, unchanged)
        return began

    def _extract(self, collection: Collection) -> Health:
        lost, snapshots = None, 0
        while True:
            self._place, found = Checkpoint.of(self._ledger, self.feed), collection.describe()
            if self._place.identity not in ("", found.identity):
                lost = lost or "the collection was replaced, or is on another server"
            try:
                if lost or not self._place.identity or not found.has_stream:
                    if lost:
                        notify(f"{self.feed.name}: {lost}. Taking a new snapshot, and removing what is gone.")
                    self._begin_snapshot(collection, found)
                current_at = self._follow(collection) if found.has_stream else self._copy(collection)
                return Health(current_at=current_at, has_stream=found.has_stream)
            except _OvertakenError:
                if not found.has_stream:  # Starting again would in turn overtake the other.
                    raise HeadraceError("another run is taking a snapshot of it") from None
                lost = None
            except StreamLostError as error:
                lost, snapshots = str(error), snapshots + 1
                if snapshots > _MOST_SNAPSHOTS:
                    raise HeadraceError(f"gave up after {_MOST_SNAPSHOTS} snapshots: {lost}") from None

    @contextmanager
    def _opened(self) -> Iterator[Collection]:
        health = Health.of(self._ledger, self.feed)
        try:
            with self.feed.open() as collection:
                yield collection
        except HeadraceError as error:
            cause = without_values(str(error))
            health.model_copy(update={"error": cause}).save(self._ledger, self.feed)
            raise HeadraceError(f"{self.feed.name}: {cause}") from None

    def extract(self) -> int:
        """Takes in all that the collection has now. Returns the rows."""
        with self._opened() as collection:
            self._extract(collection).save(self._ledger, self.feed)
        summarize(f"Extracted {self._rows:,} documents and deletions for {self.feed.name}.")
        return self._rows

    def look(self, *, on_schedule: bool) -> Work:
        """Reads one change at most. Off schedule, what has no stream is always due."""
        self._place, self._idle, began = Checkpoint.of(self._ledger, self.feed), None, time.time()
        try:
            with self._opened() as collection:
                found = collection.describe()
                if found.identity != self._place.identity or self._place.snapshot_from is not None:
                    return Work.SNAPSHOT
                if not found.has_stream:
                    health = Health.of(self._ledger, self.feed)
                    is_fresh = (
                        not health.error and health.lag_seconds < self.feed.settings.snapshot_minutes * 60
                    )
                    return Work.NONE if on_schedule and is_fresh else Work.SNAPSHOT
                if (first := next(self._changes(collection, page_bytes=1))).documents:
                    return Work.CHANGES
        except StreamLostError:
            return Work.SNAPSHOT
        except HeadraceError:
            return Work.BLOCKED
        self._idle = first
        Health(current_at=began).save(self._ledger, self.feed)
        return Work.NONE

    def keep_place(self) -> None:
        """After a look that found nothing: a quiet collection's place would else fall out of the oplog."""
        if idle := self._idle:
            with suppress(_OvertakenError):
                self._move(wait=False, at=idle.at, seen=idle.seen)


def survey(extractors: list[Extractor], *, on_schedule: bool) -> dict[Extractor, Work]:
    """Those that have work or trouble. All look at once, so that slow servers do not add up."""
    with ThreadPoolExecutor(32) as pool:
        found = list(pool.map(lambda extractor: extractor.look(on_schedule=on_schedule), extractors))
    for extractor in extractors:
        extractor.keep_place()  # In this thread, which may hold the writer lock.
    return {
        extractor: work for extractor, work in zip(extractors, found, strict=True) if work is not Work.NONE
    }
