"""What the commands share: options, and the terminal. Nothing printed here is read as markup."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.status import Status
from rich.text import Text

from headrace_resources import notices
from headrace_resources.errors import UsageError

ProjectOption = Annotated[
    Path | None, typer.Option("--project", metavar="DIR", help="The project's folder.", show_default=False)
]

SelectOption = Annotated[
    list[str] | None,
    typer.Option(metavar="ASSETS", help="Such as sessions, sessions+, raw/events/sg or tag:x."),
]
LOOPBACK = "127.0.0.1"

console = Console(markup=False, highlight=False, emoji=False)
_errors = Console(stderr=True, markup=False, highlight=False, emoji=False)
_SECONDS_BETWEEN_LOGGED_PROGRESS = 5


@contextmanager
def claiming(port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot use port {port}: {os.strerror(error.errno or 0)}; pass --port N") from None


def typed_text(argument: str) -> str:
    """Under an ASCII locale, Python hands over the other bytes of an argument undecoded."""
    return argument.encode(errors="surrogateescape").decode(errors="replace")


def printable(text: str) -> str:
    """Control characters from a file could otherwise drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def say(message: str = "", style: str | None = None) -> None:
    console.print(printable(message), style=style, soft_wrap=True)


def warn(message: str) -> None:
    _errors.print(printable(message), style="yellow", soft_wrap=True)


class _Terminal(logging.Handler):
    status: Status | None = None
    _last_progress = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= notices.WITH_VALUES:
            warn(record.getMessage())
        elif record.levelno == notices.SUMMARY:  # Said once the work is done.
            return
        elif self.status and _errors.is_terminal:
            self.status.update(Text(printable(record.getMessage())))
        elif self.status and time.monotonic() - self._last_progress > _SECONDS_BETWEEN_LOGGED_PROGRESS:
            self._last_progress = time.monotonic()
            _errors.print(printable(f"... {record.getMessage()}"), soft_wrap=True)


_terminal = _Terminal(logging.INFO)


def show_notices() -> None:
    notices.logger.addHandler(_terminal)


@contextmanager
def progress(start: str) -> Iterator[None]:
    """Shows passing notices: on one line in a terminal, and now and then in a log."""
    try:
        with _errors.status(start, refresh_per_second=4) as _terminal.status:
            yield
    finally:
        _terminal.status = None
