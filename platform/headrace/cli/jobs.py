"""`headrace jobs`."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import typer

from headrace.cli._common import ProjectOption
from headrace.cli._output import print_rows
from headrace_assets.lake.versions import is_cut_otherwise
from headrace_resources.config import Config
from headrace_resources.errors import with_values
from headrace_resources.ledger import Job, Status
from headrace_resources.project import Project

app = typer.Typer()


_IN_A_TABLE = ["path", "status", "attempts", "rows", "rejected", "note", "error"]
_IN_JSON = ["source", "country", "day", "bytes", "retracted", "deleted", "updated_at"]


def _fields(job: Job, config: Config) -> dict[str, Any]:
    """`rows` and `rejected` are of the last good version."""
    notes = {
        "retracted": job.retracted,
        "deleted": job.deleted,
        "read with an earlier encoding or delimiter": is_cut_otherwise(job, config),
    }
    return vars(job) | {
        "status": job.status.value,
        "error": job.error and with_values(job.error, job.error_values),
        "rows": sum(job.good.rows.values()) if job.good else 0,
        "rejected": sum(job.good.rejected.values()) if job.good else 0,
        "note": ", ".join(note for note, holds in notes.items() if holds) or None,
        "bytes": job.size,
        "updated_at": datetime.fromtimestamp(job.updated_at, UTC),
    }


@app.command()
def jobs(
    status: Annotated[Status | None, typer.Option(case_sensitive=False)] = None,
    format: Annotated[Literal["table", "json"], typer.Option()] = "table",
    project: ProjectOption = None,
) -> None:
    """List the ledger: each file's newest job."""
    ledger = (found := Project.find(project)).ledger
    columns = _IN_A_TABLE + (_IN_JSON if format == "json" else [])
    listed = [
        _fields(job, found.config) for job in (ledger.with_status(status) if status else ledger.between())
    ]
    print_rows(columns, [[fields[column] for column in columns] for fields in listed], format)
