"""Works out who a user's id stands for: in which countries, and with which devices, addresses and records."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from headrace_assets.erasure.person import Person
from headrace_assets.erasure.records import RecordVersion, entries_for_whole_records
from headrace_assets.erasure.searching import LakeFile
from headrace_assets.lake.reading.people import entry
from headrace_resources.config.base import suggestion
from headrace_resources.config.sources import NO_COUNTRY
from headrace_resources.errors import UsageError

# Gives each file that may hold one of some ids, and whether its rows count.
Files = Callable[[set[str]], Iterator[tuple[LakeFile, bool]]]


def listed_countries(user: str, configured: Collection[str], erased: frozenset[str]) -> set[str]:
    """Where an earlier erasure took this id. NO_COUNTRY is among them if any did."""
    if entry(user) in erased:
        return {*configured, NO_COUNTRY}
    return {country for country in (*configured, NO_COUNTRY) if entry(country, user) in erased}


@dataclass
class _Sightings:
    """What the rows of all countries say of an id. Each tuple starts with its row's country."""

    user: str
    links: set[tuple[str, str | None]] = field(default_factory=set)
    visits: set[tuple[str, str, str | None]] = field(default_factory=set)
    accounts: set[tuple[str, str | None, str]] = field(default_factory=set)
    listed_addresses: set[str] = field(default_factory=set)
    # Those of which some version names the user.
    records: set[str] = field(default_factory=set)

    def gather(self, files: Files, erased_before: frozenset[str]) -> None:
        """First the user's own rows, then all other rows with their visitors or addresses."""
        for file, _ in files({self.user}):
            self.links.update(file.links_of(self.user))
            self.accounts.update(file.accounts(self.user))
            if erased_before:
                self.listed_addresses |= file.listed_addresses(self.user, erased_before)
        visitors = {self.user, *(visitor for _, visitor in self.links if visitor)}
        addresses = self.listed_addresses | {address for _, _, address in self.accounts}
        for file, _ in files(visitors | addresses):
            self.records |= file.records_of({self.user, *addresses})
            self.visits.update(file.uses_of(visitors))
            self.accounts.update(file.accounts(self.user, addresses))

    def countries(self, visitors: Collection[str]) -> set[str]:
        """Where erasing the user and these visitors would take rows."""
        anonymous = {country for country, visitor, user in self.visits if visitor in visitors and not user}
        return (anonymous | {country for country, _ in self.links}) - {NO_COUNTRY}


def _chosen(asked: Collection[str], found: set[str], configured: Collection[str]) -> frozenset[str] | None:
    if unknown := set(asked) - found - set(configured):
        raise UsageError(
            f"--country: there is no country '{min(unknown)}'; {suggestion(min(unknown), list(configured))}"
        )
    if not asked and len(found) > 1:
        raise UsageError(
            f"this id, or a visitor linked to it, is in several countries: {', '.join(sorted(found))}. "
            "These may be different people, so nothing was erased. "
            "Name each of the person's countries with --country, or pass --all-countries."
        )
    return frozenset(asked or found) or None


def _record_versions(files: Files, records: set[str], ids: set[str]) -> Iterator[RecordVersion]:
    for file, counts in files(ids) if records else ():
        yield from file.versions_of(records, ids, counts=counts)


def identify(
    user: str,
    asked: Collection[str] | None,
    files: Files,
    configured: Collection[str],
    erased: frozenset[str],
) -> Person:
    """`asked` is None for all countries. If it is empty, the id must be in no more than one."""
    seen, listed = _Sightings(user), listed_countries(user, configured, erased)
    seen.gather(files, erased if listed else frozenset())
    countries = None
    if asked or (asked is not None and entry(user) not in erased):
        # An earlier erasure's countries count, or repeating it would take the stranger who is left.
        found = seen.countries({visitor for _, visitor, _ in seen.visits}) | (listed - {NO_COUNTRY})
        countries = _chosen(asked, found, configured)

    def is_chosen(country: str) -> bool:
        return countries is None or country in countries or country == NO_COUNTRY

    visitors = {visitor for country, visitor in seen.links if visitor and is_chosen(country)}
    theirs = {account for account in seen.accounts if account[1] == user and is_chosen(account[0])}
    addresses = seen.listed_addresses | {address for _, _, address in theirs}
    addresses -= {address for _, _, address in seen.accounts - theirs}
    visits = [visit for visit in seen.visits if visit[1] in {user, *visitors}]
    places = {country for country, _ in seen.links} | {country for country, _, _ in visits}
    versions = _record_versions(files, seen.records, {user, *addresses})
    return Person(
        user,
        countries,
        frozenset(visitors),
        frozenset(addresses),
        entries_for_whole_records(row for row in versions if is_chosen(row.country)),
        shared_visitors=frozenset(visitor for _, visitor, other in visits if other not in (None, user)),
        strangers_countries=frozenset(country for country in places if not is_chosen(country)),
    )
