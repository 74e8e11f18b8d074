"""Turns one file into one Parquet file of typed rows and rejects.

`pipeline` first tries `plain`, the quick way for clean JSON Lines. Otherwise `records` cuts the file into
rows of JSON text, `survey` finds how they spell the declared fields, and `thorough` types them in SQL.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headrace_resources.reading.delivery import Delivery, Parsed

__all__ = ["MOST_READERS", "Delivery", "Parsed", "read_file", "retype"]

# Arrow would give its memory back between two files, and pay for it anew. It reads this when imported.
os.environ.setdefault("MIMALLOC_PURGE_DELAY", "10000")

MOST_READERS = 8
# One thread for each core, however many callers there are: more would only spoil caches and hold memory.
_readers = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_READERS))


def read_file(file: Path, delivery: Delivery, output: Path) -> Parsed:
    """Reads a landing file. Raises BadFileError if it fails whole."""
    from headrace_resources.reading import pipeline  # Most commands never need DuckDB.

    return _readers.submit(pipeline.read_file, file, delivery, output).result()


def retype(lake_file: Path, delivery: Delivery, output: Path) -> Parsed:
    """Types a lake file's original rows anew. What no longer fits is rejected; it never fails whole."""
    from headrace_resources.reading import pipeline

    return pipeline.retype(lake_file, delivery, output)
