"""Local copies of stored files, which a killed process leaves behind."""

import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FOLDER, _FILE = "headrace-", "object-"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The lock ends with its process. Raises BlockingIOError if another has it."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_file(path: str) -> Iterator[Path]:
    """Keeps the file's extension, and nothing of its name that a file system could mind."""
    with tempfile.TemporaryDirectory(prefix=_FOLDER) as folder, _locked(Path(folder)):
        yield Path(folder, _FILE + re.sub(r"[^A-Za-z0-9.]", "_", path[-40:]))


def remove_abandoned_scratch_files() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER}*"):
        with suppress(OSError):  # It is in use, gone, or another user's.
            if any(folder.glob(f"{_FILE}*")):
                with _locked(folder):
                    shutil.rmtree(folder)
