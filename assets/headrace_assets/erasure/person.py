"""Who is being erased: the ids by which rows are theirs, and the countries in which they count."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from headrace_assets.erasure.mentions import is_distinctive, naming
from headrace_assets.lake.reading.people import entry, hashes_of
from headrace_resources.duckdb_sql import literal

# Starts an entry that erases nothing. By it a second erasure knows an address whose user record is gone.
ADDRESS_OF = "address of"


@dataclass(frozen=True)
class Person:
    user: str
    # None stands for every country, also those that are added later.
    countries: frozenset[str] | None = None
    visitors: frozenset[str] = frozenset()
    # In lower case. An address is the same person's in every country.
    addresses: frozenset[str] = frozenset()
    # The erased list's entries for other versions of their records.
    versions: frozenset[str] = frozenset()
    # Linked visitors whose ids stay in the rows of other users of the same device.
    shared_visitors: frozenset[str] = frozenset()
    # Where the user's id or a linked visitor's is someone else's.
    strangers_countries: frozenset[str] = frozenset()

    @property
    def ids(self) -> set[str]:
        return {self.user, *self.visitors, *self.addresses}

    @property
    def hashes(self) -> frozenset[str]:
        """What goes on the erased list."""
        return hashes_of(self.user, self.visitors, self.countries).union(
            self.versions,
            *(hashes_of(address, []) for address in self.addresses),
            (entry(ADDRESS_OF, self.user, address) for address in self.addresses),
        )

    def is_in(self, country: str) -> bool:
        return country not in self.strangers_countries

    def pattern(self, country: str = "", person_fields: Collection[str] = ()) -> str:
        """What must not be left in a row of this country, as JSON. It is empty if there is nothing."""
        own_visitors = filter(is_distinctive, self.visitors - self.shared_visitors)
        sought = {self.user, *own_visitors} if self.is_in(country) else set()
        return naming(sought | self.addresses, person_fields)

    def is_named(
        self, matches: Callable[[str], str], country: str | None, person_fields: Collection[str] = ()
    ) -> str:
        """An SQL condition. `matches` makes one from a pattern, and `country` is SQL for the row's."""
        anywhere = matches(self.pattern("", person_fields))
        if not (country and self.strangers_countries):
            return anywhere
        others = sorted(self.strangers_countries)
        elsewhere = matches(self.pattern(others[0], person_fields)) if self.addresses else "false"
        return f"if({country} in ({', '.join(map(literal, others))}), {elsewhere}, {anywhere})"
