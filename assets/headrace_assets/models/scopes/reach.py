"""What a proof finds: for each table, which of its rows the result's rows of one key can depend on.

A `Visit` stands for some rows of a table: those whose key is in the scope, or those that equal a key in the
rows of an earlier visit. So a patch finds the rows to read by going down from the scope, and the keys that a
changed row affects by going up from it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from headrace_assets.models.scopes.keys import Key


@dataclass(frozen=True)
class Link:
    """The rows whose `own` equals `theirs` in a row of `parent` or, with no parent, is in the scope."""

    parent: "Visit | None"
    own: tuple[str, ...]
    theirs: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Visit:
    table: str
    links: tuple[Link, ...]


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the wanted values of a key are: in the rows of a visit or, with none, in the scope."""

    visit: Visit | None
    key: Key


@dataclass(frozen=True, eq=False)
class Demand:
    """The values of a key whose rows are wanted."""

    origins: tuple[Origin, ...]
    # Whether no row with a null in the key is wanted.
    excludes_null: bool


@dataclass(frozen=True)
class Reach:
    """The visits that a part of a select needs, for the rows that are wanted of it."""

    parts: tuple["Reach | Visit", ...] = ()
    # Takes a key on this part's columns, and tells where the values in its wanted rows come from. It gives
    # nothing if that is not known.
    origins: Callable[[Key], tuple[Origin, ...]] = field(default=lambda key: ())

    def visits(self) -> list[Visit]:
        """Each comes after its parents."""
        seen, found = set[int](), list[Visit]()

        def add(part: Reach | Visit) -> None:
            if id(part) in seen:
                return
            seen.add(id(part))
            if isinstance(part, Reach):
                for inner in part.parts:
                    add(inner)
            else:
                for parent in filter(None, (link.parent for link in part.links)):
                    add(parent)
                found.append(part)

        add(self)
        return found
