"""Times a whole process, and watches the memory of it and all its children."""

import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

# A benchmark must not reach the user's own landing, Dagster instance or anyone's telemetry.
_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("HEADRACE_", "DAGSTER_", "DBT_"))
} | {"DO_NOT_TRACK": "1", "DAGSTER_DISABLE_TELEMETRY": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}


class BenchmarkError(Exception):
    """The work failed or was not all done, so its time means nothing."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_bytes: int
    output: str = ""
    cpu_seconds: float = 0


def _tree_bytes(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
    return total


def measure(
    command: Sequence[str | Path], folder: Path, statuses: Sequence[int] = (0,), /, **variables: str
) -> Sample:
    environment = _ENVIRONMENT | variables
    readings, finished = [0], threading.Event()

    def watch(root: psutil.Process) -> None:
        while not finished.wait(0.2):
            readings.append(_tree_bytes(root))

    os.sync()  # Otherwise this process would wait for what the last one left unwritten.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=errors) as process:
            threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            finished.set()
        output.seek(0)
        errors.seek(0)
        if process.returncode not in statuses:
            raise BenchmarkError(
                f"{' '.join(map(str, command))} exited with {process.returncode} in {folder}:\n"
                + (output.read() + errors.read())[-3000:]
            )
        # The kernel's figure is exact for the largest single process, whose peak can fall between readings.
        # It starts from this process's own peak, so only a higher figure says anything of the child.
        is_higher = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        largest = usage.ru_maxrss * (1 if psutil.MACOS else 1024) if is_higher else 0
        return Sample(seconds, max(largest, *readings), output.read(), usage.ru_utime + usage.ru_stime)
