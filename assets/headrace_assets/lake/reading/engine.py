"""The in-memory DuckDB that each thread keeps for lake files, and safe ways to name things to it."""

import threading
from pathlib import Path
from typing import IO, Any

import duckdb

from headrace_resources.config.limits import Limits
from headrace_resources.duckdb_sql import literal

_threads = threading.local()
# Small row groups bound the memory. Nothing looks up single values, so Bloom filters would only cost.
_PARQUET = "format parquet, use_tmp_file false, row_group_size_bytes '48MB', write_bloom_filter false"


def handle(file: IO[bytes]) -> str:
    """Names an open file. DuckDB would read globs, Hive parts and a compression into its real name."""
    file.flush()
    return f"'/dev/fd/{file.fileno()}'"


class Engine:
    def __init__(self, memory_mb: int) -> None:
        self.memory_mb = memory_mb
        self._erased: frozenset[str] | None = None
        self._connection = duckdb.connect(
            config={
                # Files are read side by side, and one thread keeps each file's rows in order.
                "threads": 1,
                "preserve_insertion_order": False,
                "memory_limit": f"{memory_mb}MiB",
                "temp_directory": "",
                "autoinstall_known_extensions": False,
                # The same /dev/fd name stands for one file after another.
                "enable_external_file_cache": False,
            }
        )
        self._connection.execute("set TimeZone = 'UTC'; set Calendar = 'gregorian'")
        self._connection.execute("set enable_progress_bar = false")

    def run(self, sql: str) -> duckdb.DuckDBPyConnection:
        return self._connection.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.run(sql).fetchall()

    def over(self, lake_file: Path, select: str) -> list[tuple[Any, ...]]:
        """Runs a query in which the file is the table `lake`."""
        with lake_file.open("rb") as file:
            return self.rows(f"with lake as not materialized (from read_parquet({handle(file)})) {select}")

    def write(self, sql: str, output: Path) -> int:
        return int(self.rows(f"copy ({sql}) to {literal(str(output))} ({_PARQUET})")[0][0])

    def set_erased(self, hashes: frozenset[str]) -> None:
        """The list is long and rarely changes, so it is kept out of each file's SQL."""
        if hashes != self._erased:
            self.run(f"set variable erased = string_split('{' '.join(hashes)}', ' ')")
            self._erased = hashes


def engine_for(limits: Limits) -> Engine:
    """This thread's engine. Starting one costs as much as reading five thousand rows."""
    engine: Engine | None = getattr(_threads, "engine", None)
    if engine is None or engine.memory_mb != limits.memory_mb:
        engine = _threads.engine = Engine(limits.memory_mb)
    return engine
