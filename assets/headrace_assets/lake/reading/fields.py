"""Matches the names in a file to the declared fields, whatever their case or spelling."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import combinations

from headrace_resources.config.sources import Column, Source

# The keys that lead to a value, from the top of a row.
FieldPath = tuple[str, ...]
# The keys of each object.
_Keys = frozenset[tuple[FieldPath, tuple[str, ...]]]
COUNTRY = "_country"


@lru_cache(maxsize=2**14)
def normal(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def pointer(path: FieldPath) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


@lru_cache(maxsize=2**14)
def _remainders(key: str, wanted: FieldPath) -> tuple[FieldPath, ...]:
    """What is left of `wanted` below `key`. One key may stand for several, as context_page_url does."""
    sizes = range(1, len(wanted) + 1)
    return tuple(wanted[size:] for size in sizes if normal(key) == normal(".".join(wanted[:size])))


@lru_cache(maxsize=2**10)
def _walk(keys: _Keys, at: FieldPath, wanted: FieldPath) -> tuple[tuple[FieldPath, bool], ...]:
    """Each path in the file that leads towards `wanted`, and whether it is the field itself."""
    return tuple(
        found
        for key in dict(keys).get(at, ())
        for rest in _remainders(key, wanted)
        for found in [((*at, key), not rest), *(_walk(keys, (*at, key), rest) if rest else ())]
    )


class Fields:
    """The fields that a source reads."""

    def __init__(self, source: Source) -> None:
        self.columns = dict(source.columns)
        if source.country_field:
            self.columns[COUNTRY] = Column.model_validate({"from": source.country_field, "lowercase": True})
        self._wanted = {
            name: [tuple(field.split(".")) for field in column.fields or [name]]
            for name, column in self.columns.items()
        }
        self._all = [path for paths in self._wanted.values() for path in paths]
        self._as_written = {".".join(path) for path in self._all}
        self._top = {normal(".".join(path[: size + 1])) for path in self._all for size in range(len(path))}
        self._parts = {
            normal(".".join(path[start:end]))
            for path in self._all
            for start, end in combinations(range(len(path) + 1), 2)
        }

    def is_declared(self, header: str) -> bool:
        return normal(header) in self._top

    def may_lead_to_one(self, key: str) -> bool:
        return normal(key) in self._parts

    def _relevant(self, keys: Mapping[FieldPath, Iterable[str]]) -> _Keys:
        """Most of a source's files agree in these, so the walks over them are remembered."""
        return frozenset((at, tuple(filter(self.may_lead_to_one, found))) for at, found in keys.items())

    def parents(self, keys: Mapping[FieldPath, Iterable[str]]) -> set[FieldPath]:
        """The objects whose keys matter, as declared and as far as `keys` shows other spellings."""
        declared = {path[:size] for path in self._all for size in range(len(path))}
        relevant = self._relevant(keys)
        walked = (found for wanted in self._all for found in _walk(relevant, (), wanted))
        return declared | {path for path, is_field in walked if not is_field}

    def spellings(self, keys: Mapping[FieldPath, Iterable[str]]) -> dict[str, list[FieldPath]]:
        relevant = self._relevant(keys)
        return {
            name: list(dict.fromkeys(path for wanted in paths for path in self._spellings(relevant, wanted)))
            for name, paths in self._wanted.items()
        }

    def _spellings(self, keys: _Keys, wanted: FieldPath) -> list[FieldPath]:
        # Where both `id` and `_id` are declared, neither stands in for the other.
        others = self._as_written - {".".join(wanted)}
        found = [path for path, is_field in _walk(keys, (), wanted) if is_field]
        return sorted(
            (path for path in found if ".".join(path) not in others), key=lambda path: (path != wanted, path)
        )
