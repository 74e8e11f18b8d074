"""Errors that a user can act on. The command line prints them with no traceback."""

import errno
import re
import sqlite3


class HeadraceError(Exception):
    """Something failed; the message says what and how to go on."""

    exit_status = 1


class UsageError(HeadraceError):
    """The command or the configuration is wrong."""

    exit_status = 2


class BadFileError(HeadraceError):
    """A landing file fails whole. Reading the same bytes again would not help."""


def without_values(message: str) -> str:
    """For run history and alerts. Headrace and the warehouses put a row's value in single quotes."""
    return re.sub(r"(?s)(?<!\w)'.*'", "'...'", message)


def explanation(error: BaseException | None) -> str | None:
    """One line for what is no bug: Headrace's errors and the system's, whichever library wraps them."""
    while error and not isinstance(error, HeadraceError | OSError | sqlite3.OperationalError):
        error = error.__cause__ or error.__context__
    sqlite_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if getattr(error, "errno", 0) == errno.ENOSPC or sqlite_code in (
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
    ):
        return f"cannot write ({error}); see that the disk has room, and run again. Nothing is lost."
    return str(error) if error else None
