"""The lake: one Parquet file for each good version of each landing file.

Beside the source's declared columns, each row has:
  _country       null in a reject whose country is unknown
  _path          the landing path
  _delivered_on  the delivery day
  _line          the line, or the record's position in a file that has no line for each record
  _raw           the original row as JSON text
  _reject        why the row was rejected, or null
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from headrace_assets.lake import reading
from headrace_assets.lake.erased import erased_hashes
from headrace_assets.lake.reading import Delivery, Parsed
from headrace_assets.lake.routing import Route
from headrace_resources.config import Config
from headrace_resources.digests import digest
from headrace_resources.ledger import Job, Ledger, Version
from headrace_resources.stores import Store


def delivery_of(job: Job, config: Config, ledger: Ledger) -> Delivery:
    return Delivery(job.path, Route(job.source, job.country, job.day), config, erased_hashes(ledger))


def typing_digest(config: Config, source: str) -> str:
    """Changes when the same bytes would give other rows."""
    settings = config.sources[source]
    return digest(
        reading.VERSION, settings.parsing, sorted(config.countries) if settings.country_field else None
    )


def _cutting_digest(config: Config, source: str) -> str:
    """Of the settings that cut bytes into rows. The lake has only the rows, so these need the file."""
    settings = config.sources[source]
    cutting = [settings.encoding, settings.delimiter, settings.header, settings.quotes, settings.sheet]
    return digest(*cutting, *settings.optional_first)


def typed_as(version: Version) -> str:
    return version.settings.partition(":")[0]


def is_cut_otherwise(job: Job, config: Config) -> bool:
    """Whether its rows were cut with earlier settings, such as `encoding`."""
    cut_as = job.good and job.good.settings.partition(":")[2]
    return bool(
        cut_as and job.source in config.active_sources and cut_as != _cutting_digest(config, job.source)
    )


def version_key(delivery: Delivery, content_hash: str) -> str:
    route, config = delivery.route, delivery.config
    # The list of erased people only grows, so its length stands for it.
    rules = [typing_digest(config, route.source), config.limits.model_dump(), len(delivery.erased)]
    return f"{route.folder}/{digest(delivery.path, content_hash, rules)}.parquet"


def _written(
    lake: Store, read: Callable[[Path], Parsed], delivery: Delivery, content_hash: str, key: str, cut_as: str
) -> Version:
    route = delivery.route
    with lake.writing(key) as output:
        parsed = read(output)
    settings = f"{typing_digest(delivery.config, route.source)}:{cut_as}"
    return Version(
        key, route.source, route.day, content_hash, settings, parsed.rows, parsed.rejected, parsed.profile
    )


def add(lake: Store, file: Path, delivery: Delivery, content_hash: str) -> Version:
    key, cut_as = version_key(delivery, content_hash), _cutting_digest(delivery.config, delivery.route.source)
    return _written(lake, partial(reading.read_file, file, delivery), delivery, content_hash, key, cut_as)


def retyped(lake: Store, version: Version, delivery: Delivery) -> Version:
    """Applies today's settings with no need for the landing file. If that lands again, it is read anew."""
    key = version_key(delivery, f"retyped {version.key}")
    cut_as = version.settings.partition(":")[2] or _cutting_digest(delivery.config, delivery.route.source)
    with lake.local_copy(version.key) as file:
        return _written(
            lake, partial(reading.retype, file, delivery), delivery, version.content_hash, key, cut_as
        )
