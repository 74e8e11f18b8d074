"""Every mark that the warehouse keeps in `raw._marks`. `bookkeeping` reads and writes that table."""

from typing import NamedTuple

from headrace_resources.migrations import WAREHOUSE_FORMAT
from headrace_resources.stored import Mark


class Checked(NamedTuple):
    """A digest of an exact model's code and tests, and the state of its table that passed those tests."""

    code: str
    generation: str
    version: int

    @classmethod
    def parse(cls, text: str) -> "Checked | None":
        """None for a mark that is empty or of another shape: it vouches for nothing."""
        if text.count(":") != 2:
            return None
        code, generation, version = text.split(":")
        return cls(code, generation, int(version))


# Whose warehouse it is.
STORED_FORMAT = Mark[int]("format", lambda text: int(text or WAREHOUSE_FORMAT))
ENVIRONMENT = Mark[str]("environment", str)
LEDGER_ID = Mark[str]("ledger", str)

# The last load's token, how many loads there have been, and the raw tables and logs that they made.
LOAD_TOKEN = Mark[str]("load", str)
LOAD_COUNT = Mark[int]("loads", lambda text: int(text or 0))
RAW_TABLES = Mark[list[str]]("tables", str.split, " ".join)
# The stamp that the lake and the ledger got for the last load; see `lake_stamps`.
LOAD_STAMP = Mark[int]("stamp", lambda text: int(text or 0))

# Left by the last publication and the last offer to the exports, so that a restored warehouse is noticed.
PUBLICATION_TOKEN = Mark[str]("publication", str)
OFFER_TOKEN = Mark[str]("offer", str)

# By a model's id: a digest of the code and inputs on which it was last built and passed its tests.
DONE = Mark[str]("done:", str)
# By an exact model's log name.
CHECKED = Mark[Checked | None]("checked:", Checked.parse, lambda checked: ":".join(map(str, checked or ())))
# By `<schema>.<table>`: whether Headrace drops the table when its model is gone.
OWNS = Mark[bool]("owns:", bool, lambda is_owned: "yes" if is_owned else "")
