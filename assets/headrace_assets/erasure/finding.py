"""Works out what erasing a person would remove."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from headrace_assets.erasure.identifying import identify, listed_countries
from headrace_assets.erasure.person import Person
from headrace_assets.erasure.searching import LakeFile
from headrace_assets.erasure.stored_files import LandingSearch, jobs_by_key, lake_files
from headrace_assets.lake.erased import erased_hashes
from headrace_assets.raw.current_versions import wanted_versions
from headrace_assets.raw.loading import brought_up_to_date
from headrace_resources.config.sources import PLACEHOLDER_IDS
from headrace_resources.errors import UsageError
from headrace_resources.ledger import Status
from headrace_resources.notices import notify
from headrace_resources.project import Project


@dataclass
class ErasurePlan:
    person: Person
    # By source, in the versions that count.
    rows: Counter[str] = field(default_factory=Counter)
    rejects: Counter[str] = field(default_factory=Counter)
    # Rows that stay, although a field that is not a `person` column holds one of the ids.
    kept: Counter[str] = field(default_factory=Counter)
    superseded_files: int = 0
    landing_files: set[str] = field(default_factory=set)
    # Landing files that could not be searched, and why.
    unreadable_files: dict[str, str] = field(default_factory=dict)


class _Finder:
    """The lake and landing as they are while the writer lock is held."""

    def __init__(self, project: Project) -> None:
        self._config, self._lake, ledger = project.config, project.lake, project.ledger
        self._erased, self._jobs = erased_hashes(ledger), jobs_by_key(ledger)
        self._keys = [entry.path for entry in self._lake.list()]
        self._landing = LandingSearch(project.landing, self._config)
        wanted = wanted_versions(ledger.between(), self._config).versions
        self._counting = {version.key for version in wanted.values() if version}
        stamps = {job.path: job.stamp for job in self._jobs.values() if job.status is Status.SUCCESS}
        # For each file in landing, whether the lake has its present content.
        self._is_taken_in = {
            file.path: stamps.get(file.path) == file.stamp for file in project.landing.list()
        }

    def person(self, user: str, countries: Collection[str] | None) -> Person:
        # After an earlier erasure, only landing still has the person's rows.
        is_repeated = bool(listed_countries(user, self._config.countries, self._erased))
        paths = [path for path, is_taken_in in self._is_taken_in.items() if is_repeated or not is_taken_in]
        withdrawn = {job.path for key, job in self._jobs.items() if key not in self._counting}

        def files(ids: set[str]) -> Iterator[tuple[LakeFile, bool]]:
            for key, file in lake_files(self._lake, self._config, self._keys, "Searching"):
                yield file, key in self._counting
            for path, rows in self._landing.files(paths, ids):
                if rows:
                    yield rows, not (path in withdrawn and self._is_taken_in[path])

        return identify(user, countries, files, self._config.countries, self._erased)

    def plan(self, person: Person) -> ErasurePlan:
        plan, hashes = ErasurePlan(person, unreadable_files=self._landing.unreadable), person.hashes
        for key, file in lake_files(self._lake, self._config, self._keys, "Counting in"):
            rows, rejects = file.count(hashes)
            if job := self._jobs.get(key):
                plan.rows[job.source] += rows
                plan.rejects[job.source] += rejects
                plan.kept[job.source] += (kept := file.count_kept_naming(person, hashes))
                if (rows or rejects or kept) and self._is_taken_in.get(job.path):
                    plan.landing_files.add(job.path)
            elif rows or rejects or file.mentions(person.ids):
                plan.superseded_files += 1
        others = [path for path in self._is_taken_in if path not in plan.landing_files]
        for path, landed in self._landing.files(others, person.ids):
            # A file that cannot be read as rows is listed on its bytes alone.
            if not landed or any(landed.count(hashes)) or landed.count_kept_naming(person, hashes):
                plan.landing_files.add(path)
        return plan


def find(project: Project, user: str, countries: Collection[str] | None = None) -> ErasurePlan:
    """Removes nothing. `countries` is None for all. If it is empty, the id must be in no more than one."""
    config, ledger, user = project.config, project.ledger, user.strip()
    placeholders = [source.placeholder_ids for source in config.sources.values() if source.person]
    if not user or all(user.lower() in map(str.lower, ids) for ids in placeholders or [PLACEHOLDER_IDS]):
        raise UsageError(f"'{user}' is empty or a placeholder, which is nobody's id; give the user's own")
    with ledger.writer_lock(notify):
        # Today's settings say which fields name a person.
        brought_up_to_date(list(ledger.between()), config, ledger, project.lake)
        finder = _Finder(project)
        return finder.plan(finder.person(user, countries))
