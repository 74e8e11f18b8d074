"""What each update offers the exports: the positions of the models that have passed their tests.

A warehouse that is restored from a backup uses version numbers again, for other changes. So an offer leaves
a new token in both the ledger and the warehouse. If the two differ, a new *lineage* begins, and no position
of an earlier lineage counts.
"""

import uuid
from collections.abc import Mapping

from pydantic import BaseModel

from headrace_assets.models.change_logs import Position
from headrace_assets.raw import bookkeeping
from headrace_assets.raw.marks import OFFER_TOKEN
from headrace_resources.ledger import Ledger
from headrace_resources.stored import MarkTexts, Note
from headrace_resources.warehouse import Warehouse


class _Lineage(BaseModel):
    id: str = ""
    newest_token: str = ""


_OFFERED = Note("exportable", dict[str, Position], default=dict)
_LINEAGE = Note("export_lineage", _Lineage, default=_Lineage)


def offered(ledger: Ledger) -> dict[str, Position]:
    """By model name."""
    return _OFFERED.read(ledger)


def current_lineage(ledger: Ledger) -> str:
    """Empty until an update has run with an export configured."""
    return _LINEAGE.read(ledger).id


def is_warehouse_replaced(ledger: Ledger, marks: MarkTexts) -> bool:
    """Whether the warehouse lacks the last offer."""
    token = _LINEAGE.read(ledger).newest_token
    return bool(token) and token != OFFER_TOKEN.read(marks)


def offer(
    ledger: Ledger, warehouse: Warehouse, marks: MarkTexts, tested: Mapping[str, Position], *, is_read: bool
) -> None:
    """Callers hold the writer lock. A project that never had an export needs no token."""
    has_moved, lineage = offered(ledger) != tested, current_lineage(ledger)
    is_new = is_warehouse_replaced(ledger, marks) if lineage else is_read
    if is_new or (lineage and has_moved):
        token = uuid.uuid4().hex
        _LINEAGE.write(ledger, _Lineage(id=token if is_new else lineage, newest_token=token))
        warehouse.execute(bookkeeping.setting_marks(warehouse, OFFER_TOKEN.set_to(token)))
    if has_moved:
        _OFFERED.write(ledger, dict(sorted(tested.items())))
