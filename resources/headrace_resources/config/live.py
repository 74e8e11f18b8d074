"""A source's `mongodb` or `postgres` setting, and what follows from it for the source's other settings."""

import re
from abc import abstractmethod
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from headrace_resources.config.base import Names, Section
from headrace_resources.errors import UsageError

# The field that marks a deleted record.
DELETED = "_headrace_deleted"


def _has_no_password(address: str) -> str:
    if re.search(r"://[^:]*:(?!\$\{\w+\}@).*@|(?i:password)\s*=(?!\s*\$\{\w+\})", address):
        raise ValueError('it holds a password; export it as a variable, and give its name: "${VARIABLE}"')
    return address


# Its variables are filled in only on connecting, so that the configuration never holds a password.
Address = Annotated[str, Field(min_length=1), AfterValidator(_has_no_password)]


class LiveSettings(Section):
    # The setting's name, and the database's name in messages.
    kind: ClassVar[str]
    title: ClassVar[str]

    # Those that have the collection or table. All, if empty.
    countries: Names = []
    # For what has no stream of changes.
    snapshot_minutes: float = Field(default=60, gt=0)
    max_lag_minutes: float = Field(default=15, gt=0)

    @property
    @abstractmethod
    def subject(self) -> str:
        """The name of the collection or table."""


class MongoSettings(LiveSettings):
    kind, title = "mongodb", "MongoDB"

    uri: Address
    database: str = Field(min_length=1)
    collection: str = Field(min_length=1)

    @property
    def subject(self) -> str:
        return f"{self.database}.{self.collection}"


class PostgresSettings(LiveSettings):
    kind, title = "postgres", "Postgres"

    url: Address
    # As SQL names it, such as public.orders or "Order".
    table: str = Field(min_length=1)
    # False takes whole snapshots, and makes no replication slot.
    stream: bool = True
    # How much of the server's log the slot may hold before an alert.
    max_slot_gb: float = Field(default=1, gt=0)

    @property
    def subject(self) -> str:
        return self.table


# For each kind, the settings that say where the records are.
_PLACES = {"mongodb": ("uri", "database", "collection"), "postgres": ("url", "table")}


def pages_folder(kind: str, source: str, country: str) -> str:
    """Where the ledger lists what was extracted. Landing has no such folder."""
    return f"_{kind}/{source}/{country}/"


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * bool(value)


def _check_countries(source: dict[str, Any], kind: str, countries: list[str], place: str) -> None:
    given = source[kind]
    named = any("{country}" in str(given.get(part)) for part in _PLACES[kind])
    chosen = _listed(given.get("countries")) or _listed(source.get("country")) or countries
    if source.get("country_field"):
        raise UsageError(
            f"{place}.country_field: a deletion in a database names no country; set `country`, or "
            "`per_country: false` and declare the field as a column"
        )
    if unknown := [country for country in chosen if country not in countries]:
        raise UsageError(f"{place}: '{unknown[0]}' is not in countries; use one of: {', '.join(countries)}")
    if source.get("per_country") is not False and len(chosen) > 1 and not named:
        raise UsageError(
            f"{place}.{kind}: every country would get the same records; put {{country}} in its "
            f"{' or '.join(_PLACES[kind])}, or set the source's `country`"
        )


def _keyed_by_id(key: list[str], columns: dict[str, Any], place: str) -> tuple[list[str], dict[str, Any]]:
    if not key:
        key, columns = ["id"], {"id": {"from": "_id"}} | columns
    specs = [columns.get(column) for column in key]
    if [_listed(spec.get("from")) for spec in specs if isinstance(spec, dict)] != [["_id"]] or len(key) > 1:
        raise UsageError(
            f"{place}.key: a deletion in MongoDB names only the _id, so that must be the key; "
            f"give columns: {{{key[0]}: {{from: _id}}}}"
        )
    return key, columns


def extracted(name: str, source: dict[str, Any], countries: list[str]) -> dict[str, Any]:
    """The source's settings, made to mirror a collection or table: by key, in the order of its log."""
    place = f"headrace.yaml: sources.{name}"
    if not (kinds := [kind for kind in _PLACES if source.get(kind) is not None]):
        return source
    if len(kinds) > 1:
        raise UsageError(f"{place}: set mongodb or postgres, not both")
    [kind] = kinds
    if not isinstance(source[kind], dict):
        *first, last = _PLACES[kind]
        raise UsageError(f"{place}.{kind}: expected {', '.join(first)} and {last}")
    _check_countries(source, kind, countries, place)
    folder = pages_folder(kind, name, "all" if source.get("per_country") is False else "{country}")
    source = source | {"pattern": f"{folder}{{day}}/*", "on_delete": "keep"}
    if name == "events":  # Sessions are built on a log that only grows.
        return source
    key, columns = _listed(source.get("key")), dict(source.get("columns", {}))
    if kind == "mongodb":
        key, columns = _keyed_by_id(key, columns, place)
    elif not key:
        raise UsageError(f"{place}.key: name the columns of the table's primary key, as in key: id")
    if not (tombstone := source.get("tombstone")):
        tombstone = f"{kind}_deleted"
        columns[tombstone] = {"type": "boolean", "from": DELETED}
    elif isinstance(spec := columns.get(tombstone), dict):
        columns[tombstone] = spec | {"from": [DELETED, *(_listed(spec.get("from")) or [tombstone])]}
    return source | {
        "shape": "changes",
        "key": key,
        "version": None,
        "tombstone": tombstone,
        "columns": columns,
    }
