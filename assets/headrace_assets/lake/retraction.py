"""Withdraws a file's rows until its content changes."""

from dataclasses import replace
from pathlib import Path

from headrace_assets.lake.ingest import Ingester
from headrace_assets.lake.scanning import Scanner
from headrace_resources.errors import UsageError
from headrace_resources.ledger import Job


def find_job(scanner: Scanner, given: str, root: Path) -> Job:
    """`given` is a path as `jobs` shows it, the file's own path or URL, or its path from `root`."""
    landing = scanner.landing.url.rstrip("/") + "/"
    spellings = [given, str(Path(given).absolute()), str(Path(given).resolve()), str(root / given)]
    for path in dict.fromkeys(spelling.removeprefix(landing) for spelling in spellings):
        if scanner.ledger.get(path) or scanner.router.routes(path):
            scanner.observe(path)
            if job := scanner.ledger.get(path):
                return job
    raise UsageError(f"the ledger knows no file {given}; `headrace jobs` lists those it knows")


def retract(ingester: Ingester, job: Job) -> None:
    # What is withdrawn is the content that lies there now, so that has to be read first.
    ingester.ingest_file(job.path)
    ingester.scanner.ledger.update(job.path, lambda job: replace(job, retracted=True, unloaded=True))
