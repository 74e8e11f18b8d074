"""Keeps one dbt worker started and parsed, and hands its pipes to the next run that wants the same parse."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from headrace_resources.dbt import DbtProject
from headrace_resources.dbt.process import DbtProcess
from headrace_resources.errors import HeadraceError

_LOOK_SECONDS = 2


class Standby:
    def __init__(self, current: Callable[[], DbtProject]) -> None:
        self._current = current
        self._ready: DbtProcess | None = None
        self._lent: DbtProcess | None = None
        self._tried: DbtProject | None = None

    def prepare(self) -> None:
        """Not while the last one works, so that they do not share the cores."""
        if self._lent and self._lent.is_running:
            return
        if self._ready and not self._ready.is_running:
            self._tried = None
        # The runs tell of a mistake in the settings or a model.
        with suppress(HeadraceError, OSError):
            if (project := self._current()) == self._tried:
                return
            self.close()
            self._tried, process = project, DbtProcess(project)
            try:
                process.wait_for_parse()
                # Otherwise a file changed while it was parsed.
                self._ready = process if self._current() == project else None
            finally:
                if not self._ready:
                    process.close()

    def answer(self, run: socket.socket) -> None:
        wanted = os.fsdecode(run.makefile("rb").readline().rstrip(b"\n"))
        if (ready := self._ready) and ready.is_running and wanted == str(ready.project.parse_folder):
            self._lent, self._ready, self._tried = ready, None, None
            ready.hand_over(run)

    def close(self) -> None:
        if self._ready:
            self._ready.close()
        self._ready = None

    def serve(self, listener: socket.socket, is_wanted: Callable[[], bool]) -> None:
        listener.settimeout(_LOOK_SECONDS)
        while is_wanted():
            self.prepare()
            with suppress(OSError), listener.accept()[0] as run:
                self.answer(run)
        self.close()
