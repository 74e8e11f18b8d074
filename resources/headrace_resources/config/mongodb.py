"""A source's `mongodb` setting, and what follows from it for the source's other settings."""

import re
from typing import Any

from pydantic import Field, field_validator

from headrace_resources.config.base import Names, Section
from headrace_resources.errors import UsageError

# Where the ledger lists what was extracted. Landing has no such folder.
FOLDER = "_mongodb"
# The field that marks a deleted document.
DELETED = "_headrace_deleted"
_OWN_TOMBSTONE = "mongodb_deleted"


class MongoSettings(Section):
    # Its variables are filled in only on connecting, so that the configuration never holds a password.
    uri: str = Field(min_length=1)
    database: str = Field(min_length=1)
    collection: str = Field(min_length=1)
    # Those that have the collection. All, if empty.
    countries: Names = []
    # For what has no change stream.
    snapshot_minutes: float = Field(default=60, gt=0)
    max_lag_minutes: float = Field(default=15, gt=0)

    @field_validator("uri")
    @classmethod
    def _has_no_password(cls, uri: str) -> str:
        if re.search(r"://[^:]*:(?!\$\{\w+\}@).*@", uri):
            raise ValueError('it holds a password; export it as a variable, and give uri: "${MONGO_URI}"')
        return uri


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] * bool(value)


def _check_countries(source: dict[str, Any], countries: list[str], place: str) -> None:
    given = source["mongodb"]
    named = any("{country}" in str(given.get(part)) for part in ("uri", "database", "collection"))
    chosen = _listed(given.get("countries")) or _listed(source.get("country")) or countries
    if source.get("country_field"):
        raise UsageError(
            f"{place}.country_field: a deletion in MongoDB names no country; set `country`, or "
            "`per_country: false` and declare the field as a column"
        )
    if unknown := [country for country in chosen if country not in countries]:
        raise UsageError(f"{place}: '{unknown[0]}' is not in countries; use one of: {', '.join(countries)}")
    if source.get("per_country") is not False and len(chosen) > 1 and not named:
        raise UsageError(
            f"{place}.mongodb: every country would get the same documents; put {{country}} in the "
            "database's or collection's name, or set the source's `country`"
        )


def extracted(name: str, source: dict[str, Any], countries: list[str]) -> dict[str, Any]:
    """The source's settings, made to mirror a collection: by `_id`, and in the order of the server's log."""
    place = f"headrace.yaml: sources.{name}"
    if source.get("mongodb") is None:
        return source
    if not isinstance(source["mongodb"], dict):
        raise UsageError(f"{place}.mongodb: expected uri, database and collection")
    _check_countries(source, countries, place)
    folder = "all" if source.get("per_country") is False else "{country}"
    source = source | {"pattern": f"{FOLDER}/{name}/{folder}/{{day}}/*", "on_delete": "keep"}
    if name == "events":  # Sessions are built on a log that only grows.
        return source
    columns = dict(source.get("columns", {}))
    if not (key := _listed(source.get("key"))):
        key, columns = ["id"], {"id": {"from": "_id"}} | columns
    specs = [columns.get(column) for column in key]
    if [_listed(spec.get("from")) for spec in specs if isinstance(spec, dict)] != [["_id"]] or len(key) > 1:
        raise UsageError(
            f"{place}.key: a deletion in MongoDB names only the _id, so that must be the key; "
            f"give columns: {{{key[0]}: {{from: _id}}}}"
        )
    if not (tombstone := source.get("tombstone")):
        tombstone, columns[_OWN_TOMBSTONE] = _OWN_TOMBSTONE, {"type": "boolean", "from": DELETED}
    elif isinstance(spec := columns.get(tombstone), dict):
        columns[tombstone] = spec | {"from": [DELETED, *(_listed(spec.get("from")) or [tombstone])]}
    return source | {
        "shape": "changes",
        "key": key,
        "version": None,
        "tombstone": tombstone,
        "columns": columns,
    }
