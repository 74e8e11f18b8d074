"""The folder of published marts. Each publication is a folder in it, which appears whole by one rename.

A query reads the newest publication that began before its transaction did. So it sees the same one in every
table, and what it has listed stays there to be opened. Unchanged files are hard links.
"""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from headrace_assets.models.change_logs import Position
from headrace_resources.stores.folder import flush

# A folder is named AGE=<FAR - its first millisecond>. DuckDB takes the columns from the first in name order.
AGE, FAR = "_headrace_age", 10**14
ROW, GONE = "_headrace_row", "gone.parquet"
SHOWN, _MANIFEST = "shown", "manifest.json"
# A publication must be in place before it begins.
_NOTICE_SECONDS = 0.1
# One that has ended is listed for the transactions that began in its time, and then kept for running queries.
_LISTED_SECONDS, _MOST_LISTED = 60, 5
_KEPT_SECONDS, _MOST_KEPT = 600, 20
_LAST_QUERIES_SECONDS = 1


class Part(BaseModel):
    """A Parquet file, whose rows are numbered from `first`."""

    first: int
    rows: int

    @property
    def name(self) -> str:
        return f"rows-{self.first}.parquet"


class PublishedTable(BaseModel):
    """A mart's rows are those of its parts, less the numbers in GONE. A view of marts has only `sql`."""

    layer: str = "marts"
    # Changes with the mart's rows. It is empty if the warehouse may never have had them.
    stamp: str
    position: Position | None = None
    columns: dict[str, str] = {}
    parts: list[Part] = []
    sql: str | None = None

    def without_position(self) -> "PublishedTable":
        """The same mart, to be written whole when it is next published."""
        return self.model_copy(update={"stamp": "", "position": None})


class Manifest(BaseModel):
    environment: str = ""
    token: str = ""
    # By `published_name`.
    tables: dict[str, PublishedTable] = {}


def folder_beside(serve: Path) -> Path:
    return serve.with_name(f"{serve.name}.files")


def published_name(layer: str, table: str) -> str:
    return table if layer == "marts" else f"{layer}.{table}"


def table_folder(name: str) -> str:
    return re.sub(r"\W", lambda found: f"-{ord(found[0])}-", name, flags=re.ASCII)


def _beginning(publication: Path) -> float:
    return (FAR - int(publication.name.partition("=")[2])) / 1000


class Publications:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shown, self._retired, self._aside = folder / SHOWN, folder / "retired", folder / "unfinished"

    def _known(self) -> list[Path]:
        """The listed and the retired publications, newest first."""
        return sorted(self._shown.iterdir()) if self._shown.is_dir() else []

    def listed(self) -> list[Path]:
        """The publications that a new query finds, newest first."""
        return [publication for publication in self._known() if not publication.is_symlink()]

    def newest(self) -> tuple[Path | None, Manifest]:
        for publication in self.listed():
            return publication, Manifest.model_validate_json((publication / _MANIFEST).read_bytes())
        return None, Manifest()

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """Gives the folder for the next publication. Callers hold the writer lock."""
        shutil.rmtree(self._aside, ignore_errors=True)
        for folder in (draft := self._aside / "draft", self._shown, self._retired):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
        finally:
            shutil.rmtree(self._aside, ignore_errors=True)

    def commit(self, draft: Path, manifest: Manifest) -> None:
        (draft / _MANIFEST).write_text(manifest.model_dump_json())
        for path in [*draft.rglob("*"), draft]:
            if path.is_dir() or path.stat().st_nlink == 1:
                flush(path)
        self.wait_until_shown()
        # These were made while the clock was ahead, and would hide the new one.
        early = [found for found in self._known() if _beginning(found) > time.time()]
        name = f"{AGE}={FAR - int((time.time() + _NOTICE_SECONDS) * 1000):014}"
        self._remove([found for found in early if found.name == name])
        draft.rename(self._shown / name)
        flush(self._shown)
        self._remove([found for found in early if found.name != name])
        self._retire_ended()

    def _retire_ended(self) -> None:
        unused, known, now = [], self._known(), time.time()
        for place, publication in enumerate(known[2:], 2):
            if publication.is_symlink():
                if place >= _MOST_KEPT or now > publication.lstat().st_mtime + _KEPT_SECONDS:
                    unused.append(publication)
            elif place >= _MOST_LISTED or now > _beginning(known[place - 1]) + _LISTED_SECONDS:
                self._retire(publication)
        self._remove(unused)

    def _retire(self, publication: Path) -> None:
        """DuckDB's `**` passes over links, so new queries do not find it while running ones can open it."""
        link = self._aside / "link"
        link.symlink_to(Path("..", self._retired.name, publication.name))
        publication.rename(self._retired / publication.name)
        link.rename(publication)

    def is_ahead_of_clock(self) -> bool:
        """Whether the newest publication was made while the clock was ahead."""
        return any(_beginning(newest) > time.time() + 2 * _NOTICE_SECONDS for newest in self.listed()[:1])

    def wait_until_shown(self) -> None:
        for publication in self.listed()[:1]:
            time.sleep(min(max(0, _beginning(publication) - time.time() + 0.001), 2 * _NOTICE_SECONDS))

    def remove_earlier(self) -> None:
        """Removes all publications but the newest. Call it within `drafting`."""
        if earlier := self._known()[1:]:
            time.sleep(_NOTICE_SECONDS + _LAST_QUERIES_SECONDS)
        self._remove(earlier)

    def _remove(self, publications: list[Path]) -> None:
        """Moves publications away whole, so that no query finds a part. `drafting` then deletes them."""
        for publication in reversed(publications):
            publication.rename(self._aside / publication.name)
        for retired in list(self._retired.iterdir()):
            if not (self._shown / retired.name).is_symlink():
                shutil.rmtree(retired)
