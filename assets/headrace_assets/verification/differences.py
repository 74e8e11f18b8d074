"""What a verification found, and what to do about it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum

from headrace_resources.errors import HeadraceError
from headrace_resources.warehouse import Table


class Cause(Enum):
    PENDING = "An update is pending for these, and `headrace run` makes it"
    SCOPE = (
        "The trusted scope of these does not hold: for some keys alone, they give other rows than for all "
        "keys. They read input rows of other keys, read the clock, or have ties in an ordering. Correct the "
        "SQL, or take `trusted=true` away; a rebuild would only hide the fault"
    )
    UNSTABLE = (
        "These differ from a rebuild. Two runs of a select can differ if it has ties in an ordering, as in "
        "`row_number` or `limit`, or if it sums floats; then add a tie-break, or use decimals. Otherwise "
        "they are damaged, and `headrace rebuild` repairs them"
    )
    INHERITED = "These read a model whose scope is at fault, and are mended with it"
    DAMAGE = "These are damaged, as by a change from outside Headrace; `headrace rebuild` repairs them"
    UNKNOWN = "These do not follow from their inputs; `headrace verify` tells why, and shows rows"


@dataclass(frozen=True)
class Difference:
    table: str
    # Holds no row's values.
    problem: str
    cause: Cause
    sample: Table = field(default_factory=lambda: Table([], []))

    def __str__(self) -> str:
        rows = [dict(zip(self.sample.columns, map(str, row), strict=True)) for row in self.sample.rows]
        return "\n".join([f"{self.table}: {self.problem}", *(f"  {row}" for row in rows)])


_collected: ContextVar[list[Difference] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[Difference]]:
    """Takes differences with their rows out of a run in this process, past its logs and history."""
    differences: list[Difference] = []
    token = _collected.set(differences)
    try:
        yield differences
    finally:
        _collected.reset(token)


def require_none(differences: list[Difference]) -> None:
    if (collected := _collected.get()) is not None:
        collected += differences
    parts = [
        "\n  ".join([f"{cause.value}:", *lines])
        for cause in Cause
        if (lines := [f"{found.table}: {found.problem}" for found in differences if found.cause is cause])
    ]
    if parts:
        raise HeadraceError("\n".join(parts))
