"""Tells from a landing path which source, country and delivery day a file belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime

from headrace_resources.config import Config
from headrace_resources.config.patterns import compile_pattern
from headrace_resources.config.sources import Source

# The delivery day of a file whose path has none. It cannot come from the clock.
UNDATED = "1970-01-01"
COMPLETE_MARKER = "_SUCCESS"
_IGNORED = re.compile(
    r"""(^|/)( \. | ~\$ | _temporary/ | __MACOSX/ | (_SUCCESS|dummy-object\.txt)$ ) | (\.tmp|\.part|/)$
    # What Redshift, DynamoDB, Spark and mongodump write about their files.
    | (^|/)manifest(-(files|summary)\.\w+)?$
    | (^|/)_(common_)?metadata$ | (^|/)_(started|committed)_\d+$
    | (\.metadata|(^|/)prelude)\.json(\.gz)?$""",
    re.I | re.X,
)


@dataclass(frozen=True, slots=True)
class Route:
    source: str
    # Empty when each row names its own country.
    country: str
    day: str

    @property
    def folder(self) -> str:
        """In the lake."""
        return f"{self.source}/{self.country or '_any'}/{self.day}"


def is_ignored(path: str) -> bool:
    return bool(_IGNORED.search(path))


def is_marker(path: str) -> bool:
    return path.rpartition("/")[2] == COMPLETE_MARKER


def printable(path: str) -> str:
    """Differs from `path` only for a local file whose name is not UTF-8, which no table could hold."""
    return path.encode(errors="backslashreplace").decode()


def _day(parts: dict[str, str]) -> str:
    if "epoch_ms" in parts:
        return datetime.fromtimestamp(int(parts["epoch_ms"]) / 1000, UTC).date().isoformat()
    if "yyyy" in parts:
        return date(int(parts["yyyy"]), int(parts["mm"]), int(parts["dd"])).isoformat()
    return UNDATED


def chosen(routes: list[Route], known_source: str) -> Route:
    """A file that two sources match stays with the one that has it, and ingest refuses it."""
    return min(routes, key=lambda route: route.source != known_source)


class Router:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._layouts = {
            name: [compile_pattern(pattern) for pattern in source.pattern or self._standard(name, source)]
            for name, source in config.active_sources.items()
        }

    def _standard(self, name: str, source: Source) -> list[str]:
        layouts = ["{country}/{day}/**", "{country}/*"] if source.per_country else []
        if source.country or source.country_field or len(source.countries(self._config.countries)) == 1:
            layouts += ["{day}/**", "*"]
        return [f"{name}/{layout}" for layout in layouts]

    def _matches(self, name: str, path: str) -> Iterator[dict[str, str]]:
        for layout in self._layouts[name]:
            if (found := layout.fullmatch(path)) and found.groupdict().get("source", name).lower() == name:
                yield found.groupdict()

    def routes(self, path: str) -> list[Route]:
        """One for each source that takes the file. Markers other than a snapshot's have none."""
        routes = []
        for name in self._layouts if path == printable(path) else ():
            for parts in self._matches(name, path):
                if route := self._read(name, parts):
                    marks_snapshot = self._config.sources[name].shape == "snapshots" and is_marker(path)
                    if not is_ignored(
                        path.removesuffix(COMPLETE_MARKER) + "file" if marks_snapshot else path
                    ):
                        routes.append(route)
                    break
        return routes

    def is_meant_for(self, source: str, path: str) -> bool:
        """Also with an unknown country or an impossible day."""
        return path.lower().startswith(f"{source}/") or any(True for _ in self._matches(source, path))

    def _read(self, name: str, parts: dict[str, str]) -> Route | None:
        source = self._config.sources[name]
        countries = source.countries(self._config.countries)
        country = parts.get("country", source.country or countries[0]).lower()
        if country not in countries:
            return None
        try:
            return Route(name, "" if source.country_field else country, _day(parts))
        except ValueError:  # Such as 2026-02-30.
            return None
