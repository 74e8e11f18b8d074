"""Under `headrace dev`: from a small file's landing until its session is published."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import psutil
from processes import BenchmarkError, Sample

from support.daemon import Dev, is_idle
from support.projects import Sandbox, view

_MOST_SECONDS = 300


def _has_session(published: Path, visitor: str) -> bool:
    with suppress(duckdb.Error), duckdb.connect(published, read_only=True) as connection:
        return bool(connection.execute(f"from marts.sessions where visitor_id = '{visitor}'").fetchall())
    return False


def drop_files(root: Path, count: int) -> Iterator[Sample]:
    """The first is the project's first. Memory is that of all of `dev`'s processes at rest."""
    sandbox = Sandbox.with_defaults(root)
    with Dev(sandbox) as dev:
        for number in range(count):
            dev.wait_for(lambda: is_idle(sandbox), "rest")
            time.sleep(15)  # For the reload and the marking of quiet days that follow a first run.
            resident = 0
            for process in dev.family():
                with suppress(psutil.NoSuchProcess):
                    resident += process.memory_info().rss
            now, visitor, start = datetime.now(UTC), f"visitor{number}", time.perf_counter()
            sandbox.land(f"events/sg/{now:%F}/{number}.jsonl", view(visitor, f"{now:%FT%TZ}"))
            while not _has_session(root / "data/dev/serve.duckdb", visitor):
                if time.perf_counter() - start > _MOST_SECONDS:
                    raise BenchmarkError(f"no session after {_MOST_SECONDS} seconds; see {dev.log}")
                time.sleep(0.2)
            yield Sample(time.perf_counter() - start, resident)
