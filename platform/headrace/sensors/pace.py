"""Holds back automatic updates where they are billed: by a least interval, and by a budget for each day."""

import time
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ByteSize

from headrace_resources.config.warehouse import BigQuerySettings
from headrace_resources.project import Project
from headrace_resources.stored import Note
from headrace_resources.warehouse.bigquery import OVER_THE_CAP, BigQueryWarehouse

_LOOK_EVERY = timedelta(seconds=30)
# A new job may take a moment to be listed.
_LISTING_LAG = timedelta(minutes=2)


class _Spending(BaseModel):
    """One day's spending. `billed` covers each job created before `since`, and later ones in `counted`."""

    looked_at: datetime
    since: datetime
    counted: set[str] = set()
    billed: int = 0
    # The `maximum_bytes_billed` that refused the last load.
    refused_by: int | None = None


def _nothing_spent() -> _Spending:
    now = datetime.fromtimestamp(time.time(), UTC)
    return _Spending(looked_at=now, since=now.replace(hour=0, minute=0, second=0, microsecond=0))


_SPENDING = Note("bigquery_spending", _Spending, default=_nothing_spent)


def _spending(project: Project, warehouse: BigQueryWarehouse, cap: int | None) -> _Spending:
    today, spent = _nothing_spent(), _SPENDING.find(project.ledger)
    now = today.looked_at
    if not spent or spent.looked_at < today.since:
        spent = today
    elif now < spent.looked_at + _LOOK_EVERY:
        return spent
    charges = warehouse.charges(spent.since)
    for charge in charges:
        if charge.billed is not None and charge.id not in spent.counted:
            spent.billed += charge.billed
            if charge.step == "load":
                spent.refused_by = cap if charge.error == OVER_THE_CAP else None
    running = [charge.created for charge in charges if charge.billed is None]
    spent.looked_at, spent.since = now, max(spent.since, min([now - _LISTING_LAG, *running]))
    spent.counted = {c.id for c in charges if c.billed is not None and c.created >= spent.since}
    _SPENDING.write(project.ledger, spent)
    return spent


def _shown(size: int) -> str:
    return ByteSize(size).human_readable(decimal=True)


def spending_stop(project: Project) -> str | None:
    """Why there is no automatic update before midnight, if there is none. It is worth an alert."""
    settings, warehouse = project.config.warehouse, project.warehouse
    if not (isinstance(settings, BigQuerySettings) and isinstance(warehouse, BigQueryWarehouse)):
        return None
    cap, budget = settings.maximum_bytes_billed, settings.daily_bytes_billed
    spent = _spending(project, warehouse, cap)
    if cap and spent.refused_by == cap:
        cause, setting = f"A load would bill more than {_shown(cap)}", "maximum_bytes_billed"
    elif budget and spent.billed >= budget:
        cause, setting = f"BigQuery has billed {_shown(spent.billed)} today", "daily_bytes_billed"
    else:
        return None
    return (
        f"{cause}. Updates wait until midnight UTC, or until you raise warehouse.{setting}. "
        "Files are still taken into the lake."
    )


def held_back(project: Project, last_began: float) -> str | None:
    """Why no automatic update may start now, if none may."""
    settings = project.config.warehouse
    if isinstance(settings, BigQuerySettings) and time.time() < last_began + settings.update_minutes * 60:
        return f"Updates are at least {settings.update_minutes:g} minutes apart."
    return spending_stop(project)
