"""The landing files that match no source. They have no job, so the last listing's are kept in a note."""

from headrace_assets.lake.routing import Router
from headrace_resources.ledger import Ledger
from headrace_resources.stored import Note

_UNMATCHED = Note("unmatched", list[str], default=list)
# With keys of 1 KB, this stays within DynamoDB's item.
MOST_KEPT = 200


def unmatched_files(ledger: Ledger) -> list[str]:
    return _UNMATCHED.read(ledger)


def note_unmatched(ledger: Ledger, paths: list[str], after: str, through: str | None) -> None:
    """`paths` are all those with `after < path <= through`."""
    known = unmatched_files(ledger)
    elsewhere = [path for path in known if path <= after or (through is not None and path > through)]
    if (found := sorted({*elsewhere, *paths})[:MOST_KEPT]) != known:
        _UNMATCHED.write(ledger, found)


def strays_of(source: str, paths: list[str], router: Router) -> list[str]:
    """What is wrong with those that were meant for this source."""
    advice = "its country is not in `countries`, or its path does not fit the source's pattern"
    return [f"{path} is not loaded: {advice}" for path in paths if router.is_meant_for(source, path)]
