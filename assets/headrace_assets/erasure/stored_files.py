"""Opens the files of the lake and of landing, one at a time, as rows that can be searched."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from headrace_assets.erasure.searching import LakeFile, may_hold
from headrace_assets.lake.reading import Delivery, read_file
from headrace_assets.lake.routing import Router
from headrace_resources.config import Config
from headrace_resources.errors import BadFileError, HeadraceError
from headrace_resources.ledger import Job, Ledger
from headrace_resources.notices import notify
from headrace_resources.stores import Store
from headrace_resources.stores.scratch import scratch_file


def lake_files(lake: Store, config: Config, listed: list[str], doing: str) -> Iterator[tuple[str, LakeFile]]:
    keys = [key for key in listed if key.endswith(".parquet")]
    for number, key in enumerate(keys, 1):
        notify(f"{doing} lake file {number:,} of {len(keys):,}", passing=True)
        with lake.local_copy(key) as path, LakeFile(path, key.partition("/")[0], config) as file:
            yield key, file


def jobs_by_key(ledger: Ledger) -> dict[str, Job]:
    """Each job, under the lake file that is its good version."""
    return {job.good.key: job for job in ledger.between() if job.good}


@dataclass
class LandingSearch:
    landing: Store
    config: Config
    # The files that could not be searched, such as archived objects, and why.
    unreadable: dict[str, str] = field(default_factory=dict)

    def _as_rows(self, path: str, file: Path, stack: ExitStack) -> LakeFile | None:
        with suppress(BadFileError):
            for route in Router(self.config).routes(path)[:1]:
                output = stack.enter_context(scratch_file("rows"))
                read_file(file, Delivery(path, route, self.config), output)
                return stack.enter_context(LakeFile(output, route.source, self.config))
        return None

    def files(self, paths: Iterable[str], ids: set[str]) -> Iterator[tuple[str, LakeFile | None]]:
        """Each file whose bytes may hold one of the ids. One that cannot be read as rows comes with None."""
        for path in paths:
            notify(f"Searching {path}", passing=True)
            with ExitStack() as stack:
                try:
                    file = stack.enter_context(self.landing.local_copy(path))
                    if not may_hold(file, ids, self.config.limits):
                        continue
                    rows = self._as_rows(path, file, stack)
                except FileNotFoundError:
                    continue
                except (HeadraceError, PermissionError) as error:
                    self.unreadable[path] = str(error)
                    continue
                yield path, rows
