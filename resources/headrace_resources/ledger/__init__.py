"""The ledger says which files are known and what is left to do. Every write is conditional."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

from headrace_resources.ledger.job import Job, Status, Version

__all__ = ["Job", "Ledger", "Status", "Version"]


class Ledger(ABC):
    url: str

    @abstractmethod
    def get(self, path: str) -> Job | None: ...

    @abstractmethod
    def _write(self, jobs: list[Job]) -> list[bool]:
        """Stores each job if the stored revision is one less than its own (absent for revision 1)."""

    @abstractmethod
    def between(self, after: str = "", through: str | None = None) -> Iterator[Job]:
        """Jobs with `after < path <= through`, in path order. With no arguments, all of them."""

    @abstractmethod
    def with_status(self, status: Status) -> Iterator[Job]: ...

    @abstractmethod
    def unloaded(self) -> Iterator[Job]: ...

    @abstractmethod
    def of_source(self, source: str) -> Iterator[Job]: ...

    @abstractmethod
    def note(self, name: str) -> str | None:
        """The text of a note. Read and write notes through `stored.Note`, which gives them types."""

    @abstractmethod
    def set_note(self, name: str, value: str) -> None: ...

    @abstractmethod
    def first_note(self, name: str, value: str) -> str:
        """Sets a note unless it is set, and returns the value that stands."""

    @abstractmethod
    def writer_lock(self, on_wait: Callable[[str], None]) -> AbstractContextManager[None]:
        """Held by whoever changes the warehouse. Reentrant, and freed by the holder's death."""

    def put_many(self, jobs: Iterable[Job]) -> list[Job | None]:
        """Stores each job unless someone else changed it since it was read; None stands for those."""
        now = time.time()
        written = [replace(job, revision=job.revision + 1, updated_at=now) for job in jobs]
        return [job if stored else None for job, stored in zip(written, self._write(written), strict=True)]

    def update(self, path: str, change: Callable[[Job], Job | None]) -> Job | None:
        """Applies `change` to the current job, again if another writer came first. None leaves it alone."""
        while (job := self.get(path)) and (changed := change(job)):
            if stored := self.put_many([changed])[0]:
                return stored
        return None
