"""The jobs' names and run configuration. A command can use them before it imports Dagster."""

from typing import Any

INGEST_JOB, UPDATE_JOB, BACKFILL_JOB = "ingest", "update", "backfill"
EXTRACT_JOB, EXPORT_JOB = "extract", "export"
RunConfig = dict[str, Any]


def _for_op(name: str, **config: object) -> RunConfig:
    return {"ops": {name: {"config": config}}}


def ingest_run_config(paths: list[str] | None = None) -> RunConfig:
    """For a run with lake assets, once landing is scanned. With no paths, all that is pending."""
    return _for_op("lake", scan=False) if paths is None else _for_op("lake", paths=paths)


def export_run_config(names: list[str], **config: bool) -> RunConfig:
    return {"ops": {f"exports__{name}": {"config": config} for name in names}}


def verify_run_config(sample_days: int) -> RunConfig:
    return _for_op("compare", sample_days=sample_days)


def clean_up_run_config(keep_days: int) -> RunConfig:
    return _for_op("delete_runs", keep_days=keep_days)
