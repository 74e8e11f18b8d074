"""The run configuration of each job. It needs no Dagster, so a command can make one before importing that."""

from datetime import date
from typing import Any

RunConfig = dict[str, Any]


def _for_op(name: str, **config: object) -> RunConfig:
    return {"ops": {name: {"config": config}}}


def ingest_run_config(paths: list[str] | None = None, *, scan: bool = True) -> RunConfig:
    """For `update` too, whose first step is the same."""
    return _for_op("ingest_files", scan=scan) if paths is None else _for_op("ingest_files", paths=paths)


def backfill_run_config(first_day: date, last_day: date, select: str) -> RunConfig:
    return _for_op("recompute", first_day=first_day.isoformat(), last_day=last_day.isoformat(), select=select)


def verify_run_config(sample_days: int) -> RunConfig:
    return _for_op("compare", sample_days=sample_days)


def clean_up_run_config(keep_days: int) -> RunConfig:
    return _for_op("delete_runs", keep_days=keep_days)
