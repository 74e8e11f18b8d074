"""Errors that a user can act on. The command line prints them with no traceback."""

import re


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
