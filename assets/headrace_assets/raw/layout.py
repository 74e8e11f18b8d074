"""The tables of the `raw` schema, as column names and the types of `headrace.yaml`."""

from headrace_resources.config import Config
from headrace_resources.config.sources import Source
from headrace_resources.ledger import Job
from headrace_resources.warehouse import Columns

# Bumped, with a migration, when the bookkeeping tables change.
FORMAT = 2

# The first 60 bits of the MD5 of an event's message id, for users' models to look messages up by.
MESSAGE_HASH = "_message_hash"

# What tells a raw row from all others.
ROW_PLACE = ["country", "_path", "_line"]

SHARED_TABLES: dict[str, Columns] = {
    "rejects": {
        "source": "text",
        "country": "text",
        "path": "text",
        "line": "integer",
        "reason": "text",
        "content": "text",
    },
    # The file versions whose rows are in raw. `countries` is comma-separated.
    "_files": {
        "path": "text",
        "source": "text",
        "day": "date",
        "lake_key": "text",
        "countries": "text",
        "rejected": "integer",
    },
    # Described in the dbt macros, which write to it too.
    "_builds": {
        "name": "text",
        "build": "integer",
        "generation": "text",
        "version": "integer",
        "repaired": "integer",
        "fingerprint": "text",
        "day_column": "text",
        "key_columns": "text",
        "inputs": "text",
    },
    "_marks": {"name": "text", "value": "text"},
}


def row_key(source: Source) -> list[str]:
    """With no key of its own, a row is known by its place."""
    return source.key or ["_path", "_line"]


def staged_key(source: Source) -> list[str]:
    """What tells a staging model's rows apart. A key's parts in several currencies stay several rows."""
    return ["country"] * source.per_country + row_key(source) + ["_line"] * source.has_parts


def hash_columns(name: str) -> Columns:
    """The load works these out; the lake does not hold them."""
    return {MESSAGE_HASH: "integer"} if name == "events" else {}


def raw_columns(name: str, source: Source) -> Columns:
    return {
        "country": "text",
        **{column: declared.type for column, declared in source.columns.items()},
        **hash_columns(name),
        "_path": "text",
        "_delivered_on": "date",
        "_line": "integer",
        "_raw": "text",
    }


def in_lake(column: str) -> str:
    """The lake's name for a raw column."""
    return "_country" if column == "country" else column


def logged_columns(name: str, source: Source) -> Columns:
    """What the staging model reads. The change log has these, so new rows need no read of raw."""
    return {column: kind for column, kind in raw_columns(name, source).items() if column != "_raw"}


def tables_fed_by(job: Job, config: Config) -> list[tuple[str, str]]:
    """As source and country."""
    source = config.active_sources.get(job.source)
    countries = source.countries(config.countries) if source else []
    return [(job.source, country) for country in countries if job.country in ("", country)]
