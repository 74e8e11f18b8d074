"""Finds a table's header, and names its columns."""

from collections import Counter
from collections.abc import Callable, Iterator

from headrace_resources.field_names import normal

ROWS_SEARCHED_FOR_HEADER = 100
PADDING = " \t\r\n\xa0\ufeff\x1a"
# How Google's reports write an empty cell.
EMPTY_CELL = "--"
# Tells whether a header names a declared field; None while there is no declaration yet.
IsDeclared = Callable[[str], bool] | None
Score = tuple[int, bool, int]


def header_scores(rows: list[list[str]], is_declared: IsDeclared) -> Iterator[Score]:
    """The best names most declared fields; failing that, it is the first that fills the usual width."""
    widths = Counter(map(len, rows))
    for cells in rows:
        names = set(cells[:20_000]) - {""}
        declared = sum(map(is_declared, names)) if is_declared else 0
        yield declared, len(names) > max(1, len(cells) / 2), widths[len(cells)] * len(cells)


def is_header_of(cells: list[str], names: list[str]) -> bool:
    """A row of values may hold a column's name too, but not in most of its cells."""
    known = set(map(normal, names))
    return 2 * sum(normal(cell) in known for cell in cells) > sum(map(bool, cells))


def unique(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, name in enumerate(header, 1):
        names[name if name and name not in names else f"{name or 'column'} ({position})"] = None
    return list(names)
