"""Opens the lake, which works only with its own ledger."""

import json
import uuid

from headrace_resources.errors import UsageError
from headrace_resources.ledger import Ledger
from headrace_resources.stores import Store

# Of the lake and the ledger.
FORMAT = 1
_IDENTITY = "_headrace.json"


def require_format(found: int, place: str) -> None:
    if found != FORMAT:
        raise UsageError(f"{place} has format {found} and this Headrace reads {FORMAT}; upgrade Headrace")


def paired(store: Store, ledger: Ledger, environment: str) -> Store:
    """Only its own ledger knows which of a lake's files count, so the two are paired for good."""
    ours = {"format": FORMAT, "id": ledger.first_note("id", uuid.uuid4().hex), "environment": environment}
    if store.stat(_IDENTITY) is None:
        with store.writing(_IDENTITY) as file:
            file.write_text(json.dumps(ours))
    with store.local_copy(_IDENTITY) as file:
        found = json.loads(file.read_text())
    require_format(found["format"], f"the lake {store.url}")
    if found["environment"] != environment:
        raise UsageError(
            f"the lake {store.url} belongs to {found['environment']}; give {environment} its own lake"
        )
    if found["id"] != ours["id"]:
        raise UsageError(
            f"the lake {store.url} was filled under another ledger than {ledger.url}; restore that "
            "ledger, or move the lake away to start again from the files in landing"
        )
    return store
