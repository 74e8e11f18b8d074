"""Tells which sent rows are an erased person's. A key file has the first 64 bits of their ids' hashes."""

from collections.abc import Collection, Iterable

from headrace_assets.exports.sent_keys import PEOPLE
from headrace_assets.lake.reading.people import entry_in_sql
from headrace_resources.duckdb_sql import quote

# Stands in PEOPLE beside the hashes of a row whose country is known.
_HAS_COUNTRY = 0
_WHOLE_ENTRY = 64


def _hash(column: str, *scope: str) -> str:
    """The erased list has each user as a visitor too."""
    entry = entry_in_sql(*scope, f"'visitor:' || {quote(column)}::varchar")
    return f"('0x' || left({entry}, 16))::ubigint"


def people_hashes(columns: list[str], *, has_country: bool) -> str:
    """SQL for PEOPLE, from the columns that hold a user's or a visitor's id."""
    hashes = [_hash(column) for column in columns]
    if columns and has_country:
        hashes += [str(_HAS_COUNTRY), *(_hash(column, "country::varchar") for column in columns)]
    return f"[{', '.join(hashes)}]::ubigint[]"


def _has_any(hashes: str, entries: Iterable[str]) -> str:
    starts = ", ".join(str(int(entry[:16], 16)) for entry in entries)
    return f"exists (from unnest({hashes}) as own(hash) where hash in (select unnest([{starts}]::ubigint[])))"


def is_theirs(erased: Collection[str]) -> str:
    """An SQL condition on a sent row. A stranger with the same id in another country does not meet it."""
    in_their_country = _has_any(PEOPLE, (entry for entry in erased if len(entry) == _WHOLE_ENTRY))
    in_no_known_country = f"not list_contains({PEOPLE}, {_HAS_COUNTRY}) and {_has_any(PEOPLE, erased)}"
    return f"({in_their_country} or ({in_no_known_country}))"


def may_be_theirs(erased: Collection[str], key: list[str]) -> str:
    """An SQL condition for rows that have left the model. It also takes a key for an id, in any country."""
    return _has_any(f"{PEOPLE} || [{', '.join(map(_hash, key))}]", erased)
