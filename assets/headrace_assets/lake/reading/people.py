"""Tells which rows are an erased person's, knowing only the hashes on the erased list.

An entry is the SHA-256 of one of these texts, in which `|` stands for `_SEPARATOR`:

  <id>                                   a user's id or an e-mail address, in every country
  visitor:<id>                           a visitor's id, in every country
  <country>|<id>, <country>|visitor:<id> the same in one country
  record|<source>|<country>|<key>|<ids>  the versions of one record that have these users, or none
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from headrace_resources.config.sources import NO_COUNTRY, PLACEHOLDER_IDS, Source
from headrace_resources.duckdb_sql import literal, quote

# Keeps a visitor's id apart from another user's id that reads the same.
_VISITOR = "visitor:"
_SEPARATOR = "\x1f"
_ERASED = "getvariable('erased')"
# SQL for a lake row's country. A reject may have none, and then counts as a row of a source with none.
ROW_COUNTRY = f"coalesce(nullif(_country, ''), '{NO_COUNTRY}')"
# A shorter id can be any word or part of a time, so it counts only as a whole value.
DISTINCTIVE_LENGTH = 8
_LONG_WORDS = rf"""flatten([
    regexp_extract_all(_raw, '[^\s",;:|{{}}\[\]\\]{{{DISTINCTIVE_LENGTH},}}'),
    regexp_extract_all(_raw, '[\w-]{{{DISTINCTIVE_LENGTH},}}'),
    list_transform(
        regexp_extract_all(_raw, '[\w.%+@-]{{{DISTINCTIVE_LENGTH},}}'), lambda word: try(url_decode(word))
    )
])"""
# Also each quoted text, each JSON number and each cell.
_TOKENS = rf"""flatten([
    regexp_extract_all(_raw, '"((?:[^"\\]|\\.)*)"', 1),
    regexp_extract_all(_raw, '"\s*:\s*([\w.-]+)', 1),
    regexp_extract_all(_raw, '[^",;\t]+'),
    {_LONG_WORDS}
])"""


def as_id(value: str, placeholders: Iterable[str]) -> str:
    """SQL for a value, or null for a placeholder. Older lake files and erased lists hold those too."""
    missing = ", ".join(literal(text.lower()) for text in ["", *placeholders])
    return f"if(lower(trim({value}::varchar)) in ({missing}), null, trim({value}::varchar))"


def entry(*parts: str) -> str:
    return hashlib.sha256(_SEPARATOR.join(parts).encode()).hexdigest()


def entry_in_sql(*parts: str) -> str:
    """The SQL for `entry`. It is null if a part is."""
    return f"sha256({f' || chr({ord(_SEPARATOR)}) || '.join(parts)})"


def hashes_of(user: str, visitors: Iterable[str], countries: Collection[str] | None = None) -> frozenset[str]:
    """The entries that erase a user in these countries, or in all.

    A user with no anonymous id is a visitor under their own id, so that is one too.
    """
    as_visitors = [_VISITOR + visitor for visitor in (user, *visitors)]
    if countries is None:
        return frozenset(map(entry, [user, *as_visitors]))
    scoped = {entry(country, text) for country in (*countries, NO_COUNTRY) for text in (user, *as_visitors)}
    # An export remembers whose a row is by the start of this hash. Cut short, it matches no lake row.
    return frozenset(scoped | {entry(text)[:16] for text in as_visitors})


def _entries(value: str, country: str, prefix: str = "") -> list[str]:
    """SQL for each entry that would erase this id. An e-mail address is listed in lower case."""
    text = f"'{prefix}' || {value}"
    address = [] if prefix else [entry_in_sql(f"if(contains({value}, '@'), lower({value}), null)")]
    return [entry_in_sql(text), entry_in_sql(country, text), *address]


def is_listed(entries: Iterable[str]) -> str:
    """An SQL condition, for a connection whose variable `erased` is the list."""
    return "(" + " or ".join(f"{hashed} in (select unnest({_ERASED}))" for hashed in entries) + ")"


def is_listed_id(value: str, country: str) -> str:
    """An SQL condition on a text that may be a user's id or a visitor's."""
    return is_listed([*_entries(value, country), *_entries(value, country, _VISITOR)])


def has_versions_to_list(source: Source) -> bool:
    """Whether a record of the source can have versions of which only some name the person."""
    return source.shape != "log" and bool(set(source.person) - set(source.key))


def record_of(name: str, source: Source) -> list[str]:
    """SQL for the parts that tell a lake row's record from all others."""
    return ["'record'", literal(name), ROW_COUNTRY, *(f"{quote(column)}::varchar" for column in source.key)]


def version_entry(name: str, source: Source) -> str:
    """SQL for the entry that erases a lake row although its users are not erased.

    The users are part of it, so a key that is later given to someone else is theirs to keep.
    """
    users = ", ".join(as_id(quote(column), source.placeholder_ids) for column in sorted(source.person))
    return entry_in_sql(*record_of(name, source), f"concat_ws(',', {users})")


def _lists_any(words: str, placeholders: Iterable[str], prefixes: list[str]) -> str:
    entries = ", ".join(hashed for prefix in prefixes for hashed in _entries("id", ROW_COUNTRY, prefix))
    ids = f"list_transform({words}, lambda word: {as_id('word', placeholders)})"
    return f"list_has_any({_ERASED}, flatten(list_transform({ids}, lambda id: [{entries}])))"


def erased_rows(name: str, source: Source | None, columns: Collection[str] | None = None) -> str:
    """An SQL condition on the lake rows of a source, for after `Engine.set_erased`.

    `columns` are those of a file that was typed under earlier settings.

    A row of another signed-in user stays, whatever its device. A reject with no readable id has its
    text searched, and so has every row of a source that is no longer configured. Any other reject is
    searched for users' long ids, because its cells may have slipped into the wrong columns.
    """
    if source is None:
        return f"coalesce({_lists_any(_TOKENS, PLACEHOLDER_IDS, ['', _VISITOR])}, false)"
    present, placeholders = set(source.columns if columns is None else columns), source.placeholder_ids
    users = [as_id(quote(column), placeholders) for column in source.person if column in present]
    visitors = [as_id(quote(column), placeholders) for column in source.visitor if column in present]
    no_user = " and ".join(["true", *(f"{value} is null" for value in users)])
    no_visitor = " and ".join(["true", *(f"{value} is null" for value in visitors)])
    conditions = [
        *(is_listed(_entries(value, ROW_COUNTRY)) for value in users),
        *(f"({no_user} and {is_listed(_entries(value, ROW_COUNTRY, _VISITOR))})" for value in visitors),
        f"""case
            when _reject is null then false
            when {no_user} and {no_visitor} then {_lists_any(_TOKENS, placeholders, ["", _VISITOR])}
            else {_lists_any(_LONG_WORDS, placeholders, [""])}
        end""",
    ]
    if has_versions_to_list(source) and present >= {*source.key, *source.person}:
        conditions.append(is_listed([version_entry(name, source)]))
    return f"coalesce({' or '.join(conditions)}, false)"


def _entries_in(rows: Any, source: Source) -> Iterator[str]:
    countries = [country or NO_COUNTRY for country in rows["_country"].unique().to_pylist()]
    for prefix, columns in ("", source.person), (_VISITOR, source.visitor):
        for column in columns:
            for text in rows[column].unique().drop_null().cast("string").to_pylist():
                yield entry(prefix + text)
                yield from (entry(country, prefix + text) for country in countries)
                if "@" in text:
                    yield entry(text.lower())


def may_hold_erased(rows: Any, source: Source, erased: frozenset[str]) -> bool:
    """A quick look at an Arrow table of lake rows, so that few files need `erased_rows` and DuckDB."""
    has_rejects = rows["_reject"].null_count < len(rows)
    return has_rejects or has_versions_to_list(source) or not erased.isdisjoint(_entries_in(rows, source))
