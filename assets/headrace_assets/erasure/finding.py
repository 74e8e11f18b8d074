"""Works out what erasing a person would remove."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from headrace_assets.erasure.searching import LakeFile, may_hold
from headrace_assets.lake.reading import Delivery, read_file
from headrace_assets.lake.reading.people import hashes_of
from headrace_assets.lake.routing import Router
from headrace_assets.raw.loading import brought_up_to_date
from headrace_resources.errors import BadFileError, UsageError
from headrace_resources.ledger import Job
from headrace_resources.notices import notify
from headrace_resources.project import Project


@dataclass
class Findings:
    user: str
    visitors: set[str] = field(default_factory=set)
    # By source, in the versions that count.
    rows: Counter[str] = field(default_factory=Counter)
    rejects: Counter[str] = field(default_factory=Counter)
    # Rows that stay, although a field that is not a `person` column holds the id.
    kept: Counter[str] = field(default_factory=Counter)
    superseded_files: int = 0
    landing_files: set[str] = field(default_factory=set)
    # Landing files that could not be searched.
    unreadable_files: set[str] = field(default_factory=set)

    @property
    def ids(self) -> set[str]:
        return {self.user, *self.visitors}


def lake_files(project: Project, listed: list[str], doing: str) -> Iterator[tuple[str, Job | None, LakeFile]]:
    """Each file, with the job whose good version it is."""
    store, keys = project.lake, [key for key in listed if key.endswith(".parquet")]
    jobs = {job.good.key: job for job in project.ledger.between() if job.good}
    for number, key in enumerate(keys, 1):
        notify(f"{doing} lake file {number:,} of {len(keys):,}", passing=True)
        with ExitStack() as stack:
            try:
                path = stack.enter_context(store.local_copy(key))
            except FileNotFoundError:  # A worker took back what it wrote.
                continue
            yield key, jobs.get(key), LakeFile(path, key.partition("/")[0], project.config)


def _search_landing_file(project: Project, path: str, file: Path, findings: Findings) -> None:
    """Its bytes may hold an id. A file that cannot be read as rows is listed on that alone."""
    # It has no name, so that even a killed process leaves no copy of the data behind.
    with tempfile.TemporaryFile() as scratch, suppress(BadFileError):
        for route in Router(project.config).routes(path)[:1]:
            output = Path(f"/dev/fd/{scratch.fileno()}")
            read_file(file, Delivery(path, route, project.config), output)
            rows = LakeFile(output, route.source, project.config)
            findings.visitors |= rows.visitors_of(findings.user)
            erased = hashes_of(findings.user, findings.visitors)
            if not any(rows.count(erased)) and not rows.count_kept_naming(findings.user, erased):
                return
    findings.landing_files.add(path)


def _search_landing(project: Project, findings: Findings) -> None:
    """Again if a file that is not yet in the lake links another visitor."""
    searched: set[str] = set()
    while ids := findings.ids - searched:
        searched |= ids
        for entry in project.landing.list():
            notify(f"Searching {entry.path}", passing=True)
            with suppress(FileNotFoundError), project.landing.local_copy(entry.path) as file:
                try:
                    if may_hold(file, ids, project.config.limits):
                        _search_landing_file(project, entry.path, file, findings)
                except BadFileError:
                    findings.unreadable_files.add(entry.path)


def find(project: Project, user: str) -> Findings:
    """Removes nothing."""
    if not user.strip():
        raise UsageError("the user id is empty")
    findings = Findings(user)
    with project.ledger.writer_lock(notify):
        # Today's settings say which fields name a person.
        brought_up_to_date(list(project.ledger.between()), project.config, project.ledger, project.lake)
        keys = [entry.path for entry in project.lake.list()]
        for _, _, file in lake_files(project, keys, "Searching"):
            findings.visitors |= file.visitors_of(user)
        _search_landing(project, findings)
        erased = hashes_of(user, findings.visitors)
        for _, job, file in lake_files(project, keys, "Counting in"):
            rows, rejects = file.count(erased)
            if job:
                findings.rows[job.source] += rows
                findings.rejects[job.source] += rejects
                findings.kept[job.source] += file.count_kept_naming(user, erased)
            elif rows or rejects or file.mentions(findings.ids):
                findings.superseded_files += 1
    return findings
