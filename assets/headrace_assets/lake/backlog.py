"""What is left to ingest, and what has failed."""

from headrace_assets.lake.scanning import Scan, Scanner
from headrace_resources.ledger import Job, Ledger, Status
from headrace_resources.notices import notify


def pending_jobs(ledger: Ledger) -> list[Job]:
    statuses = (Status.IN_QUEUE, Status.PROCESSING, Status.IN_QUEUE)  # A job may move either way meanwhile.
    return list({job.path: job for status in statuses for job in ledger.with_status(status)}.values())


def failing_jobs(ledger: Ledger) -> list[Job]:
    return [job for job in ledger.with_status(Status.FAILURE) if job.is_failing]


def refresh_backlog(scanner: Scanner) -> Scan:
    """Scans landing, and gives files that failed through no fault of their own another go."""
    notify("Looking at landing", passing=True)
    scan = scanner.scan()
    for job in failing_jobs(scanner.ledger):
        if job.retryable:
            scanner.retry(job)
    return scan


def heavy_rejects(job: Job) -> str | None:
    """A few bad rows are ordinary. At least ten, and over a tenth of the file, are a failure."""
    good, bad = (sum(job.good.rows.values()), sum(job.good.rejected.values())) if job.good else (0, 0)
    if bad >= 10 and bad * 10 > good + bad:
        return f"{job.path}: {bad:,} of {good + bad:,} rows are bad"
    return None
