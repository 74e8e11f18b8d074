"""Opens the lake, which works only with its own ledger."""

import json
import uuid

from headrace_resources.errors import UsageError
from headrace_resources.ledger import Ledger
from headrace_resources.migrations import FORMAT, require_known_format
from headrace_resources.stored import Note
from headrace_resources.stores import Store

# The ledger's own id, which its lake and warehouse carry too, and the environment that it serves.
PAIRING_ID = Note("id", str, default=str)
LEDGER_ENVIRONMENT = Note("environment", str, default=str)
_IDENTITY = "_headrace.json"


def _write_identity(store: Store, identity: dict[str, object]) -> None:
    with store.writing(_IDENTITY) as file:
        file.write_text(json.dumps(identity))


def paired(store: Store, ledger: Ledger, environment: str) -> Store:
    """Only its own ledger knows which of a lake's files count, so the two are paired for good."""
    pairing_id = PAIRING_ID.write_once(ledger, uuid.uuid4().hex)
    ours = {"format": FORMAT, "id": pairing_id, "environment": environment}
    if store.stat(_IDENTITY) is None:
        _write_identity(store, ours)
    with store.local_copy(_IDENTITY) as file:
        found = json.loads(file.read_text())
    require_known_format(found["format"], f"the lake {store.url}")
    if found["environment"] != environment:
        raise UsageError(
            f"the lake {store.url} belongs to {found['environment']}; give {environment} its own lake"
        )
    if found["id"] != ours["id"]:
        raise UsageError(
            f"the lake {store.url} was filled under another ledger than {ledger.url}; restore that "
            "ledger, or move the lake away to start again from the files in landing"
        )
    if found["format"] < FORMAT:
        _write_identity(store, ours)
    return store
