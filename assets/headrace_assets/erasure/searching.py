"""Looks for a person in one lake file or landing file."""

import mmap
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import duckdb

from headrace_assets.erasure.mentions import as_words, naming, spellings
from headrace_assets.lake.reading.formats import is_binary
from headrace_assets.lake.reading.people import as_id, is_erased
from headrace_assets.lake.reading.unpacking import unpacked
from headrace_resources.config.limits import Limits
from headrace_resources.config.sources import PLACEHOLDER_IDS, Source
from headrace_resources.duckdb_sql import literal, quote

_threads = threading.local()
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")


def _database() -> duckdb.DuckDBPyConnection:
    """It never spills to disk, and caches no file, since one /dev/fd name stands for many in turn."""
    if not hasattr(_threads, "database"):
        _threads.database = duckdb.connect(config={"temp_directory": "", "enable_external_file_cache": False})
        _threads.database.execute("set enable_progress_bar = false")
    database: duckdb.DuckDBPyConnection = _threads.database
    return database


class LakeFile:
    """It may have been typed under earlier settings, or for a source that is no longer configured."""

    def __init__(self, path: Path, source: Source | None) -> None:
        self._file, self._is_configured = path.open("rb"), source is not None
        # DuckDB would read globs and Hive parts into the real name.
        self._rows = f"read_parquet('/dev/fd/{self._file.fileno()}')"
        columns = {name for name, *_ in self._ask(f"describe from {self._rows}")}
        self._placeholders = source.placeholder_ids if source else PLACEHOLDER_IDS
        self._users = [name for name in source.person if name in columns] if source else []
        self._visitors = [name for name in source.visitor if name in columns] if source else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def _ask(self, sql: str) -> list[tuple[Any, ...]]:
        return _database().execute(sql).fetchall()

    def _is_erased(self, erased: frozenset[str]) -> str:
        self._ask(f"set variable erased = string_split('{' '.join(erased)}', ' ')")
        return is_erased(self._users, self._visitors, self._placeholders, every_row=not self._is_configured)

    def _rows_of(self, user: str) -> str:
        users = ", ".join(as_id(quote(name), self._placeholders) for name in self._users)
        return f"{self._rows} where {literal(user)} in ({users or 'null'})"

    def has_user(self, user: str) -> bool:
        return bool(self._ask(f"select 1 from {self._rows_of(user)} limit 1"))

    def visitors_of(self, user: str) -> set[str]:
        if not (self._users and self._visitors):
            return set()
        visitors = ", ".join(as_id(quote(name), self._placeholders) for name in self._visitors)
        select = f"select distinct unnest([{visitors}]) from {self._rows_of(user)}"
        return {visitor for (visitor,) in self._ask(select) if visitor}

    def count(self, erased: frozenset[str]) -> tuple[int, int]:
        """The good rows and the rejects that would go."""
        going = f"{self._rows} where {self._is_erased(erased)}"
        [(rows, rejects)] = self._ask(f"select count(*) - count(_reject), count(_reject) from {going}")
        return rows, rejects

    def mentions(self, ids: Iterable[str]) -> bool:
        found = f"regexp_matches(_raw, {literal(as_words(ids))})"
        return bool(self._ask(f"select 1 from {self._rows} where {found} limit 1"))

    def count_kept_naming(self, user: str, erased: frozenset[str]) -> int:
        """Rows that stay although some other field of theirs holds the id."""
        found = f"regexp_matches(_raw, {literal(naming(user))}) and not {self._is_erased(erased)}"
        return int(self._ask(f"select count(*) from {self._rows} where {found}")[0][0])

    def landing_path(self) -> str | None:
        return next((path for (path,) in self._ask(f"select _path from {self._rows} limit 1")), None)

    def write_without(self, erased: frozenset[str], output: Path) -> dict[tuple[str, bool], int]:
        """How many rows went, by country and whether they were good."""
        goes = self._is_erased(erased)
        self._ask(
            f"copy (from {self._rows} where not {goes} order by _line) to {literal(str(output))} "
            "(format parquet, use_tmp_file false, write_bloom_filter false)"
        )
        counting = f"select coalesce(_country, ''), _reject is null, count(*) from {self._rows} where {goes}"
        return {(country, is_good): rows for country, is_good, rows in self._ask(f"{counting} group by all")}


def may_hold(landing_file: Path, ids: set[str], limits: Limits) -> bool:
    """A quick look at the bytes, so that only few files need reading. Raises BadFileError."""
    # The other letters' bytes depend on a code page, so the longest run of ASCII stands for an id.
    runs = {max(re.split(r"[^ -~]", text), key=len) for text in ids}
    forms = {form.encode(encoding) for form in spellings(runs) for encoding in _ENCODINGS}
    with unpacked(landing_file, limits) as file:
        if not file.seek(0, 2):
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return is_binary(file) or any(content.find(form) >= 0 for form in forms)
