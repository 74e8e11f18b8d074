"""Looks for a person in one lake file or landing file."""

import json
import mmap
from collections.abc import Iterable
from pathlib import Path

from headrace_assets.lake.reading.engine import engine_for, handle
from headrace_assets.lake.reading.people import is_erased
from headrace_assets.lake.reading.unpacking import head_of, size_of, unpacked
from headrace_resources.config import Config
from headrace_resources.config.limits import Limits
from headrace_resources.duckdb_sql import literal


def _in_json(ids: Iterable[str]) -> set[str]:
    """The ways in which JSON writers spell these."""
    forms = {json.dumps(text, ensure_ascii=escaped)[1:-1] for text in ids for escaped in (True, False)}
    return forms | {form.replace("/", "\\/") for form in forms}


class LakeFile:
    """It may have been typed under earlier settings, or for a source that is no longer configured."""

    def __init__(self, path: Path, source: str, config: Config) -> None:
        self._path, self.engine = path, engine_for(config.limits)
        self._is_configured = source in config.sources
        columns = {name for name, *_ in self.engine.over(path, "from (describe lake)")}
        settings = config.sources.get(source)
        self._users = [name for name in settings.person if name in columns] if settings else []
        self._visitors = [name for name in settings.visitor if name in columns] if settings else []

    def _is_erased(self, erased: frozenset[str]) -> str:
        self.engine.set_erased(erased)
        return is_erased(self._users, self._visitors, every_row=not self._is_configured)

    def visitors_of(self, user: str) -> set[str]:
        if not (self._users and self._visitors):
            return set()
        users, visitors = (
            ", ".join(f'"{name}"::varchar' for name in names) for names in (self._users, self._visitors)
        )
        select = f"select distinct unnest([{visitors}]) from lake where {literal(user)} in ({users})"
        return {visitor for (visitor,) in self.engine.over(self._path, select) if visitor}

    def count(self, erased: frozenset[str]) -> tuple[int, int]:
        """The good rows and the rejects that would go."""
        select = f"select count(*) - count(_reject), count(_reject) from lake where {self._is_erased(erased)}"
        [(rows, rejects)] = self.engine.over(self._path, select)
        return rows, rejects

    def mentions(self, ids: Iterable[str]) -> bool:
        found = " or ".join(f"contains(_raw, {literal(form)})" for form in _in_json(ids))
        return bool(self.engine.over(self._path, f"select 1 from lake where {found} limit 1"))

    def count_kept_naming(self, user: str, erased: frozenset[str]) -> int:
        """Rows that stay although some other field of theirs is the id."""
        found = " or ".join(
            f"contains(_raw, {literal(f'{chr(34)}{form}{chr(34)}')})" for form in _in_json([user])
        )
        select = f"select count(*) from lake where ({found}) and not {self._is_erased(erased)}"
        return int(self.engine.over(self._path, select)[0][0])

    def write_without(self, erased: frozenset[str], output: Path) -> None:
        with self._path.open("rb") as file:
            self.engine.write(
                f"from read_parquet({handle(file)}) where not {self._is_erased(erased)}", output
            )


def may_hold(landing_file: Path, ids: set[str], limits: Limits) -> bool:
    """A quick look at the bytes, so that only few files need reading. Raises BadFileError."""
    encodings = ("utf-8", "utf-16-le", "utf-16-be", "cp1252")
    forms = {form.encode(encoding, "replace") for form in ids | _in_json(ids) for encoding in encodings}
    with unpacked(landing_file, limits) as file:
        if not size_of(file):
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return head_of(file, 4) == b"PAR1" or any(content.find(form) >= 0 for form in forms)
