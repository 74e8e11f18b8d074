"""Drafts how a file of exchange rates is laid out, and which way round it quotes them."""

from collections.abc import Iterator
from math import log
from statistics import median
from typing import Any

from headrace.drafting.sampling import SampledField
from headrace_assets.lake.reading.spellings import number_readings
from headrace_resources.config.currencies import currency_of, rough_rates

# A currency's code, its base's, and the rate as it is written.
Quote = tuple[str, str, str]


def _misses(quotes: list[Quote]) -> Iterator[tuple[float, float]]:
    """How far each rate is from the usual one, and from its inverse."""
    usual_in = {base: rough_rates(base) for _, base, _ in quotes}
    for currency, base, written in quotes:
        rate, usual = next(filter(None, number_readings(written, False)), 0), usual_in[base].get(currency)
        if rate > 0 and usual and currency != base:
            yield abs(log(rate) - log(usual)), abs(log(rate) + log(usual))


def rate_settings(
    found: dict[str, SampledField], sampled: list[SampledField], reporting: str
) -> tuple[dict[str, Any], list[str]]:
    """The settings beyond the columns' fields, and what was assumed."""
    settings: dict[str, Any] = {}
    wide = [
        field for field in sampled if len(field.path) == 1 and currency_of(field.path[0]) == field.path[0]
    ]
    if "rate" in found and "currency" in found:
        currencies = found["currency"].texts
        bases = found["base"].texts if "base" in found else [reporting] * len(currencies)
        rows = zip(currencies, bases, found["rate"].texts, strict=True)
        quotes = [(currency.upper(), (base or reporting).upper(), rate) for currency, base, rate in rows]
    else:
        settings |= {"unpivot": {"rate": "(?P<currency>[A-Z]{3})"}} if wide else {}
        quotes = [(field.path[0], reporting, rate) for field in wide for rate in field.texts[:20]]
    doubts = []
    if "base" not in found:
        doubts.append(f"No field gives the base, so it is {reporting}; if not, set columns.base.default.")
    misses = list(_misses(quotes))
    if misses and median(inverse for _, inverse in misses) < median(direct for direct, _ in misses):
        settings["columns"] = {"per_base": {"default": True}}
        doubts.append("The rates look like units of each currency for one of the base, so per_base is true.")
    return settings, doubts
