"""What the connections to MongoDB and to Postgres share."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from headrace_resources.errors import HeadraceError

# A server that is down costs one timeout, not one for each of its collections or tables.
_DOWN_SECONDS = 10
_outages: dict[str, tuple[float, str]] = {}


class StreamLostError(Exception):
    """Changes were missed, and only a new snapshot can make up for them."""


@dataclass(frozen=True)
class Description:
    """A collection or table as it is now, as far as its stream of changes would not tell."""

    # Changes when this is another collection or table, whatever its name.
    identity: str
    has_stream: bool
    # The fields that hold the source's key.
    key_fields: tuple[str, ...]
    # What the records depend on, such as columns and partitions. Each is "<name> <digest of its state>".
    # The value says why records read before the part existed are stale, or is None if they are not.
    parts: Mapping[str, str | None] = field(default_factory=dict)
    # The replication slot that keeps its changes, in Postgres.
    slot: str = ""


def with_variables(address: str) -> str:
    try:
        return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1].upper()], address)
    except KeyError as missing:
        raise HeadraceError(f"the variable {missing.args[0]} is not set; export the URL in it") from None


def is_plain_url(url: str, schemes: str) -> bool:
    """If a URL is misread, a part of its password passes for a host or an option, which errors do name."""
    return bool(re.fullmatch(rf"({schemes})://([^/?@]*@)?[^@]*", url))


def note_outage(url: str, cause: str) -> HeadraceError:
    _outages[url] = time.monotonic() + _DOWN_SECONDS, cause
    return HeadraceError(cause)


def raise_recent_outage(url: str) -> None:
    until, cause = _outages.get(url, (0, ""))
    if time.monotonic() < until:
        raise HeadraceError(cause)
