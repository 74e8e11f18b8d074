"""`headrace ingest`."""

import typer

from headrace.cli._common import ProjectOption, progress, say
from headrace.cli._running import exit_if_files_failed, extract, report_unmatched
from headrace_assets import stages
from headrace_assets.lake.backlog import heavy_rejects, refresh_backlog
from headrace_assets.lake.leases import claimable
from headrace_resources.ledger import Status
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def ingest(project: ProjectOption = None) -> None:
    """Turn databases' changes and landing files into Parquet in the lake: the first step of `run`, alone."""
    found = Project.find(project)
    is_extracted = extract(found, recorded=False)
    with progress("Starting"):
        ingester = stages.ingester(found)
        scan = refresh_backlog(ingester.scanner)
        jobs = ingester.ingest([job.path for job in claimable(found.ledger)])
    versions = [job.good for job in jobs if job.good and job.status is Status.SUCCESS]
    rows = sum(sum(version.rows.values()) for version in versions)
    rejected = sum(sum(version.rejected.values()) for version in versions)
    say(f"Ingested {len(versions):,} files with {rows:,} rows; {rejected:,} rows were rejected.")
    report_unmatched(scan.unmatched)
    exit_if_files_failed(
        found.ledger, [cause for job in jobs if not job.is_failing and (cause := heavy_rejects(job))]
    )
    if not is_extracted:
        raise typer.Exit(1)
