"""Tells which rows are an erased person's, knowing only hashes of the ids."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain

# Keeps a visitor's id apart from another user's id that reads the same.
_VISITOR = "visitor:"
_ERASED = "getvariable('erased')"
# Each quoted text, each bare word and each cell.
_TOKENS = r"""flatten([
    regexp_extract_all(_raw, '"((?:[^"\\]|\\.)*)"', 1),
    regexp_extract_all(_raw, '[^\s",;:|{}\[\]\\]+'),
    regexp_extract_all(_raw, '[^",;\t]+')
])"""


def _hashes(users: Iterable[str], visitors: Iterable[str]) -> Iterator[str]:
    ids = chain(users, (_VISITOR + visitor for visitor in visitors))
    return (hashlib.sha256(text.encode()).hexdigest() for text in ids)


def hashes_of(user: str, visitors: Iterable[str]) -> frozenset[str]:
    """A user with no anonymous id is a visitor under their own id, so that is one too."""
    return frozenset(_hashes([user], [user, *visitors]))


def any_erased(users: Iterable[str], visitors: Iterable[str], erased: frozenset[str]) -> bool:
    return not erased.isdisjoint(_hashes(users, visitors))


def _is_listed(column: str, prefix: str) -> str:
    return f"""sha256('{prefix}' || "{column}"::varchar) in (select unnest({_ERASED}))"""


def is_erased(users: list[str], visitors: list[str], *, every_row: bool = False) -> str:
    """An SQL condition on a lake row with these id columns, for after `Engine.set_erased`.

    A row of another signed-in user stays, whatever its device. A reject with no readable id has its
    text searched, and so has `every_row` of a source whose columns are unknown.
    """
    no_user = " and ".join(["true", *(f'"{name}" is null' for name in users)])
    no_visitor = " and ".join(["true", *(f'"{name}" is null' for name in visitors)])
    searched = "true" if every_row else f"_reject is not null and {no_user} and {no_visitor}"
    hashes = f"flatten(list_transform({_TOKENS}, lambda id: [sha256(id), sha256('{_VISITOR}' || id)]))"
    conditions = [
        *(_is_listed(name, "") for name in users),
        *(f"({no_user} and {_is_listed(name, _VISITOR)})" for name in visitors),
        f"case when {searched} then list_has_any({_ERASED}, {hashes}) end",
    ]
    return f"coalesce({' or '.join(conditions)}, false)"
