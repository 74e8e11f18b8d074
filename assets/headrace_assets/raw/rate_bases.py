"""Stops a new `reporting_currency` from giving a new meaning to exchange rates that name no base."""

from collections.abc import Iterable

from headrace_assets.lake.reading.engine import engine_for
from headrace_resources.config import Config
from headrace_resources.config.currencies import NO_BASE
from headrace_resources.duckdb_sql import literal
from headrace_resources.errors import UsageError
from headrace_resources.ledger import Ledger, Version
from headrace_resources.stored import Note
from headrace_resources.stores import Store

# The reporting currency in which the rates with no base were delivered.
_ASSUMED_BASE = Note("assumed_base", str, default=str)


def _has_no_base(version: Version, config: Config, lake: Store) -> bool:
    select = f"select 1 from lake where _reject is null and base = {literal(NO_BASE)} limit 1"
    with lake.local_copy(version.key) as file:
        return bool(engine_for(config.limits).over(file, select))


def require_known_bases(
    config: Config, ledger: Ledger, lake: Store, counted: Iterable[Version | None]
) -> None:
    """`counted` must hold every version that counts, if the reporting currency has changed."""
    earlier, source = _ASSUMED_BASE.read(ledger), config.active_sources.get("exchange_rates")
    if earlier == config.reporting_currency or not (source and "precise_rate" in source.columns):
        return
    rates = (version for version in counted if version and version.source == "exchange_rates")
    if earlier and any(_has_no_base(version, config, lake) for version in rates):
        raise UsageError(
            f"reporting_currency changed from {earlier} to {config.reporting_currency}, and some exchange "
            f"rates name no base; say that theirs is {earlier}, with "
            f"sources.exchange_rates.columns.base: {{default: {earlier}}}"
        )
    _ASSUMED_BASE.write(ledger, config.reporting_currency)
