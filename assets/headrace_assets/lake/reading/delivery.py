"""What goes into the reader, and what comes out."""

from dataclasses import dataclass
from typing import Any

from headrace_assets.lake.routing import Route
from headrace_resources.config import Config
from headrace_resources.config.sources import Source


@dataclass(frozen=True)
class Delivery:
    """The file being read, and all that decides its rows."""

    path: str
    route: Route
    config: Config
    # Hashes of the ids of erased people (see `people.py`); their rows are left out.
    erased: frozenset[str] = frozenset()

    @property
    def source(self) -> Source:
        return self.config.sources[self.route.source]


@dataclass(frozen=True)
class Parsed:
    # By country; rejects whose country is unknown are under "".
    rows: dict[str, int]
    rejected: dict[str, int]
    profile: dict[str, Any]
