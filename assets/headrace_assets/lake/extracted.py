"""Takes extracted pages into the lake and the ledger, as files that have already left landing.

So landing can be read-only, and the lake has the only copy that erasure must reach.
"""

import time
from collections.abc import Iterable
from dataclasses import replace

from blake3 import blake3

from headrace_assets.extract.feeds import Feed
from headrace_assets.lake import versions
from headrace_resources.config import Config
from headrace_resources.config.mongodb import FOLDER
from headrace_resources.ledger import Job, Ledger, Status
from headrace_resources.stores import Store
from headrace_resources.stores.scratch import scratch_file


def _folder(feed: Feed) -> str:
    return f"{FOLDER}/{feed.source}/{feed.country}/"


def _number(job: Job) -> int:
    return int(job.path.rpartition("/")[2].partition(".")[0])


class ExtractedPages:
    def __init__(self, config: Config, ledger: Ledger, lake: Store) -> None:
        self._config, self._ledger, self._lake = config, ledger, lake

    def content_of(self, page: list[bytes]) -> str:
        return blake3(b"".join(page)).hexdigest()

    def add(self, feed: Feed, number: int, day: str, page: list[bytes]) -> int:
        path, content = f"{_folder(feed)}{day}/{number:012}.bson", self.content_of(page)
        job = Job(path, feed.source, feed.country, day, sum(map(len, page)), queued_at=time.time())
        with scratch_file(path) as file:
            with file.open("wb") as output:
                output.writelines(page)
            version = versions.add(
                self._lake, file, versions.delivery_of(job, self._config, self._ledger), content
            )
        job = replace(
            job,
            status=Status.SUCCESS,
            attempts=1,
            content_hash=content,
            good=version,
            deleted=True,
            unloaded=True,
        )
        # A run that was killed before its checkpoint has left a job here.
        if not self._ledger.put_many([job])[0]:
            self._ledger.update(path, lambda left: replace(job, revision=left.revision))
        return sum(version.rows.values())

    def _standing(self, feed: Feed) -> list[Job]:
        return [job for job in self._ledger.between(_folder(feed), _folder(feed) + "~") if job.good]

    def numbers_by_content(self, feed: Feed) -> dict[str, int]:
        return {job.content_hash or "": _number(job) for job in self._standing(feed) if not job.retracted}

    def withdraw(self, feed: Feed, before: int, sparing: Iterable[int] = ()) -> None:
        """Their Parquet goes too, or scheduled snapshots would fill the lake."""
        spared = set(sparing)
        for job in self._standing(feed):
            if job.good and _number(job) < before and _number(job) not in spared:
                self._ledger.update(
                    job.path, lambda job: replace(job, good=None, retracted=True, unloaded=True)
                )
                self._lake.delete(job.good.key)
