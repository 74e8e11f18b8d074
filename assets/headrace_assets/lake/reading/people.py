"""Tells which rows are an erased person's, knowing only hashes of the ids."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain

from headrace_resources.config.sources import PLACEHOLDER_IDS
from headrace_resources.duckdb_sql import literal, quote

# Keeps a visitor's id apart from another user's id that reads the same.
_VISITOR = "visitor:"
_ERASED = "getvariable('erased')"
# A shorter id can be any word or part of a time, so it counts only as a whole value.
DISTINCTIVE_LENGTH = 8
_LONG_WORDS = rf"""(
    regexp_extract_all(_raw, '[^\s",;:|{{}}\[\]\\]{{{DISTINCTIVE_LENGTH},}}')
    || regexp_extract_all(_raw, '[\w-]{{{DISTINCTIVE_LENGTH},}}')
)"""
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


def _hashes(users: Iterable[str], visitors: Iterable[str]) -> Iterator[str]:
    ids = chain(users, (_VISITOR + visitor for visitor in visitors))
    return (hashlib.sha256(text.encode()).hexdigest() for text in ids)


def hashes_of(user: str, visitors: Iterable[str]) -> frozenset[str]:
    """A user with no anonymous id is a visitor under their own id, so that is one too."""
    return frozenset(_hashes([user], [user, *visitors]))


def any_erased(users: Iterable[str], visitors: Iterable[str], erased: frozenset[str]) -> bool:
    return not erased.isdisjoint(_hashes(users, visitors))


def _is_listed(value: str, prefix: str) -> str:
    return f"sha256('{prefix}' || {value}) in (select unnest({_ERASED}))"


def is_erased(
    users: list[str],
    visitors: list[str],
    placeholders: list[str] = PLACEHOLDER_IDS,
    *,
    every_row: bool = False,
) -> str:
    """An SQL condition on a lake row with these id columns, for after `Engine.set_erased`.

    A row of another signed-in user stays, whatever its device. A reject with no readable id has its
    text searched, and so has `every_row` of a source whose columns are unknown. Any other reject is
    searched for users' long ids, because its cells may have slipped into the wrong columns.
    """
    users, visitors = ([as_id(quote(name), placeholders) for name in names] for names in (users, visitors))
    no_user = " and ".join(["true", *(f"{value} is null" for value in users)])
    no_visitor = " and ".join(["true", *(f"{value} is null" for value in visitors)])
    searched = "true" if every_row else f"_reject is not null and {no_user} and {no_visitor}"
    ids = f"list_transform({_TOKENS}, lambda token: {as_id('token', placeholders)})"
    hashes = f"flatten(list_transform({ids}, lambda id: [sha256(id), sha256('{_VISITOR}' || id)]))"
    word_hashes = f"list_transform({_LONG_WORDS}, lambda word: sha256({as_id('word', placeholders)}))"
    conditions = [
        *(_is_listed(value, "") for value in users),
        *(f"({no_user} and {_is_listed(value, _VISITOR)})" for value in visitors),
        f"case when {searched} then list_has_any({_ERASED}, {hashes}) "
        f"when _reject is not null then list_has_any({_ERASED}, {word_hashes}) end",
    ]
    return f"coalesce({' or '.join(conditions)}, false)"
