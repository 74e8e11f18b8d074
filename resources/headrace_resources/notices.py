"""Tells whoever is watching what is going on: the terminal, or else the run's log."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# What a step has done, between progress (INFO) and warnings. dbt's own lines are DEBUG.
SUMMARY = 25
# A notice that may quote rows. It is below WARNING, so that only the terminal's handler shows it.
WITH_VALUES = 27
_LISTED = 20

logger = logging.getLogger("headrace")
logger.setLevel(logging.DEBUG)
logger.propagate = False


def notify(message: str, *, passing: bool = False) -> None:
    """A passing notice is progress; the next one may replace it. Any other is a warning."""
    logger.log(logging.INFO if passing else logging.WARNING, "%s", message)


def show_values(message: str) -> None:
    """Tells only someone at a terminal, because the message may quote rows."""
    logger.log(WITH_VALUES, "%s", message)


def summarize(message: str) -> None:
    logger.log(SUMMARY, "%s", message)


@contextmanager
def listening(listener: Callable[[int, str], object]) -> Iterator[None]:
    """Gives the listener each notice's level and text, but for those with values, which it might store."""

    class Relay(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.levelno != WITH_VALUES:
                listener(record.levelno, record.getMessage())

    logger.addHandler(relay := Relay())
    try:
        yield
    finally:
        logger.removeHandler(relay)


def listing(heading: str, lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED:,} more"] * (len(lines) > _LISTED)
    return "\n  ".join([f"{heading} ({len(lines):,}):", *lines[:_LISTED], *more])
