"""Works out what erasing a person would remove."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from headrace_assets.erasure.searching import LakeFile, may_hold
from headrace_assets.lake.reading import Delivery, read_file
from headrace_assets.lake.reading.people import hashes_of
from headrace_assets.lake.routing import Router
from headrace_assets.raw.loading import brought_up_to_date
from headrace_resources.config import Config
from headrace_resources.errors import BadFileError, HeadraceError, UsageError
from headrace_resources.ledger import Job, Ledger, Status
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.stores import Store
from headrace_resources.stores.scratch import scratch_file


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
    # Landing files that could not be searched, and why.
    unreadable_files: dict[str, str] = field(default_factory=dict)

    @property
    def ids(self) -> set[str]:
        return {self.user, *self.visitors}


def lake_files(lake: Store, config: Config, listed: list[str], doing: str) -> Iterator[tuple[str, LakeFile]]:
    keys = [key for key in listed if key.endswith(".parquet")]
    for number, key in enumerate(keys, 1):
        notify(f"{doing} lake file {number:,} of {len(keys):,}", passing=True)
        with lake.local_copy(key) as path, LakeFile(path, config.sources.get(key.partition("/")[0])) as file:
            yield key, file


def jobs_by_key(ledger: Ledger) -> dict[str, Job]:
    """Under the lake file that is their good version."""
    return {job.good.key: job for job in ledger.between() if job.good}


def _search_landing_file(config: Config, path: str, file: Path, findings: Findings) -> None:
    """Its bytes may hold an id. A file that cannot be read as rows is listed on that alone."""
    with scratch_file("rows") as output, suppress(BadFileError):
        for route in Router(config).routes(path)[:1]:
            read_file(file, Delivery(path, route, config), output)
            with LakeFile(output, config.sources[route.source]) as rows:
                findings.visitors |= rows.visitors_of(findings.user)
                erased = hashes_of(findings.user, findings.visitors)
                if not any(rows.count(erased)) and not rows.count_kept_naming(findings.user, erased):
                    return
    findings.landing_files.add(path)


def _search_landing(landing: Store, config: Config, findings: Findings, theirs: dict[str, str]) -> None:
    """Again if a file that is not yet in the lake links another visitor.

    `theirs` has the stamps of files that the lake shows to hold the user, which need no second reading.
    """
    searched: set[str] = set()
    while ids := findings.ids - searched:
        searched |= ids
        for entry in landing.list():
            if theirs.get(entry.path) == entry.stamp:
                findings.landing_files.add(entry.path)
                continue
            notify(f"Searching {entry.path}", passing=True)
            try:
                with suppress(FileNotFoundError), landing.local_copy(entry.path) as file:
                    if may_hold(file, ids, config.limits):
                        _search_landing_file(config, entry.path, file, findings)
            except (HeadraceError, PermissionError) as error:  # Such as an archived object.
                findings.unreadable_files[entry.path] = str(error)


def find(project: Project, user: str) -> Findings:
    """Removes nothing."""
    config, ledger, lake = project.config, project.ledger, project.lake
    findings = Findings(user := user.strip())
    sources = [source for source in config.sources.values() if source.person]
    if not user or all(user.lower() in map(str.lower, source.placeholder_ids) for source in sources):
        raise UsageError(f"'{user}' is empty or a placeholder, which is nobody's id; give the user's own")
    with ledger.writer_lock(notify):
        # Today's settings say which fields name a person.
        brought_up_to_date(list(ledger.between()), config, ledger, lake)
        keys = [entry.path for entry in lake.list()]
        jobs, theirs = jobs_by_key(ledger), {}
        for key, file in lake_files(lake, config, keys, "Searching"):
            if file.has_user(user):
                findings.visitors |= file.visitors_of(user)
                if (job := jobs.get(key)) and job.status is Status.SUCCESS:
                    theirs[job.path] = job.stamp
        _search_landing(project.landing, config, findings, theirs)
        erased = hashes_of(user, findings.visitors)
        for key, file in lake_files(lake, config, keys, "Counting in"):
            rows, rejects = file.count(erased)
            if job := jobs.get(key):
                findings.rows[job.source] += rows
                findings.rejects[job.source] += rejects
                findings.kept[job.source] += file.count_kept_naming(user, erased)
            elif rows or rejects or file.mentions(findings.ids):
                findings.superseded_files += 1
    return findings
