"""Erases a person. It crosses the stages, since each of them has stored something.

In goes a user's id, and perhaps countries. `find` works out who that is and what would go, and changes
nothing. `remove` puts the person's hashes on the erased list, and rewrites the lake without their rows.
The other modules clear what the next update does not, and search the warehouse for what is left.
"""

from headrace_assets.erasure.finding import ErasurePlan, find
from headrace_assets.erasure.removing import remove

__all__ = ["ErasurePlan", "find", "remove"]
