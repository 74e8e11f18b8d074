"""Takes a sample of a collection, for `headrace source add`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from headrace_resources.config import Config
from headrace_resources.errors import UsageError
from headrace_resources.mongodb import opened
from headrace_resources.stores.scratch import scratch_file

VARIABLE = "MONGO_URI"
_DOCUMENTS = 1000


@contextmanager
def sampled(name: str, url: str, config: Config) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A BSON file, and the source's further settings. The URL's path is DATABASE or DATABASE.COLLECTION."""
    login, at, rest = url.partition("://")[2].rpartition("@")
    address, _, options = rest.partition("?")
    hosts, _, path = address.partition("/")
    database, _, collection = unquote(path).partition(".")
    if not database:
        raise UsageError("the URI names no database; give mongodb://host/DATABASE.COLLECTION")
    countries = list(config.countries)
    names = {"database": database, "collection": collection or name}
    first = [part.replace("{country}", countries[0]) for part in names.values()]
    # The path is also where the user logs in, unless authSource says otherwise.
    uri = f"{url.partition('://')[0]}://{login}{at}{hosts}/{first[0]}?{options}".removesuffix("?")
    settings: dict[str, Any] = {"mongodb": {"uri": f"${{{VARIABLE}}}", **names}}
    if name != "events":
        key = config.sources[name].key[0] if name in config.sources and config.sources[name].key else "id"
        settings |= dict.fromkeys(["shape", "version", "tombstone", "hash_without"])
        settings |= {"key": key, "columns": {key: {"from": "_id"}}}
    if len(countries) > 1 and "{country}" not in f"{database}{collection}":
        settings["per_country"] = False
    with opened(uri, *first) as found, scratch_file("sample.bson") as file:
        found.describe()
        with file.open("wb") as output:
            output.writelines(found.batches(limit=_DOCUMENTS))
        if not file.stat().st_size:
            raise UsageError(f"{'.'.join(first)} is empty, so there is nothing to draft columns from")
        yield file, settings
