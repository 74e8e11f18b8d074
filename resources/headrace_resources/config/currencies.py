"""The currencies' codes and signs, and their rough worth."""

from functools import cache
from pathlib import Path
from typing import Any

from headrace_resources.config.yaml_files import read_yaml

# A rate's `base` where neither the row nor the source names one.
NO_BASE = "(not set)"


@cache
def _currencies() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("currencies.yaml"))


def currency_of(mark: str) -> str | None:
    """The code that a sign or a code stands for."""
    return mark if mark in _currencies()["per_dollar"] else _currencies()["signs"].get(mark)


def rough_rates(base: str) -> dict[str, float]:
    """About how many units of `base` one of each currency buys. Empty if that of `base` is unknown."""
    per_dollar = {code: units for code, units in _currencies()["per_dollar"].items() if units}
    return {code: per_dollar[base] / units for code, units in per_dollar.items() if base in per_dollar}
