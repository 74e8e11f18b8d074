"""Reads `headrace.yaml`: merges it over the defaults, picks an environment, and words its mistakes."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from headrace_resources.config import Config
from headrace_resources.config.base import suggestion
from headrace_resources.config.exports import with_export_environments
from headrace_resources.config.live import extracted
from headrace_resources.config.presets import is_for_any_source, with_presets
from headrace_resources.config.yaml_files import mapping_at, merged, read_yaml, spelled_out
from headrace_resources.errors import UsageError

ENVIRONMENTS = ["dev", "staging", "prod"]
# Rules stay the same everywhere, so that what passed in staging is what runs in production.
_BY_ENVIRONMENT = [
    *("landing", "lake", "ledger", "warehouse", "serve", "queue_url", "ui_url"),
    *("sensors", "schedules", "alerts", "workers"),
]
_VARIABLES = {"landing": "HEADRACE_LANDING", "queue_url": "HEADRACE_QUEUE_URL", "ui_url": "HEADRACE_UI_URL"}


def _is_another(own: dict[str, Any], built_in: dict[str, Any]) -> bool:
    """Whether it declares a whole source, and does not just adjust the built-in one of its name."""
    if (preset := own.get("preset")) and not (isinstance(preset, str) and is_for_any_source(preset)):
        return False
    types = {name: spec.get("type", "text") for name, spec in built_in["columns"].items()}
    columns = own.get("columns", {})
    fits = all(
        name in types and (not isinstance(spec, dict) or spec.get("type", types[name]) == types[name])
        for name, spec in columns.items()
    )
    return bool(columns) and ("key" in own or "shape" in own or not fits)


def _with_precise_rate(source: dict[str, Any]) -> None:
    """A decimal has nine places, which are too few for the rate of dong. So a float reads the same field."""
    for form in [source, *source.get("forms", [])]:
        if isinstance(rate := form["columns"]["rate"], dict):
            form["columns"] = form["columns"] | {"precise_rate": {"from": "rate"} | rate | {"type": "float"}}


def _defaults_for(own: dict[str, Any]) -> dict[str, Any]:
    """The built-in sources, less what a project has declared for itself under their names."""
    defaults = spelled_out(read_yaml(Path(__file__).with_name("default_sources.yaml")))
    for name in ("exchange_rates", "ad_spend"):  # Common names for a project's own sources.
        if _is_another(own.get(name, {}), defaults[name]):
            del defaults[name]
    for column in ("refunded", "refund_of"):  # The models do without these if a project's have another type.
        spec = own.get("transactions", {}).get("columns", {}).get(column)
        needed = defaults["transactions"]["columns"][column]["type"]
        if isinstance(spec, dict) and spec.get("type", needed) != needed:
            del defaults["transactions"]["columns"][column]
    return defaults


def _sources(given: dict[str, Any], *, built_in: bool) -> dict[str, Any]:
    own = spelled_out(given)
    defaults = _defaults_for(own) if built_in else {}
    sources = {name: with_presets(name, defaults.get(name, {}), own.get(name, {})) for name in defaults | own}
    if "exchange_rates" in defaults:
        _with_precise_rate(sources["exchange_rates"])
    for name, default in defaults.items():
        for column, spec in default["columns"].items():
            needed, found = spec.get("type", "text"), sources[name]["columns"][column]
            if isinstance(found, dict) and found.get("type", "text") != needed:
                raise UsageError(
                    f"headrace.yaml: sources.{name}.columns.{column}.type: the models need {needed}; "
                    "declare a second column for the other type"
                )
        if sources[name].get("per_country", True) != (needed := default.get("per_country", True)):
            advice = "; set `country` to put all its files in one" * needed
            raise UsageError(
                f"headrace.yaml: sources.{name}.per_country: the models need {str(needed).lower()}{advice}"
            )
        if sources[name]["key"] not in (default["key"], [default["key"]]):
            raise UsageError(
                f"headrace.yaml: sources.{name}.key: the models need '{default['key']}'; "
                f"map your field with columns: {{{default['key']}: {{from: your_field}}}}"
            )
    return sources


def _with_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_variables(inner) for inner in value]
    if not isinstance(value, str):
        return value
    try:
        return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], value)
    except KeyError as missing:
        raise UsageError(f"headrace.yaml uses the variable {missing}, which is not set; export it") from None


def _for_environment(given: dict[str, Any], environment: str) -> dict[str, Any]:
    environments = mapping_at(given.pop("environments", None), "headrace.yaml: environments")
    for name, overrides in environments.items():
        key = f"headrace.yaml: environments.{name}"
        if name not in ENVIRONMENTS:
            raise UsageError(f"{key}: unknown environment; {suggestion(str(name), ENVIRONMENTS)}")
        for setting in mapping_at(overrides, key):
            if setting not in _BY_ENVIRONMENT:
                raise UsageError(
                    f"{key}.{setting}: cannot differ by environment; "
                    + suggestion(str(setting), _BY_ENVIRONMENT)
                )
    chosen = given | (environments.get(environment) or {})
    if deployment := os.environ.get("HEADRACE_DEPLOYMENT"):
        chosen = merged(chosen, read_yaml(Path(deployment)))
    chosen |= {key: os.environ[name] for key, name in _VARIABLES.items() if os.environ.get(name)}
    return {key: _with_variables(value) if key in _BY_ENVIRONMENT else value for key, value in chosen.items()}


def _explained(error: ValidationError) -> str:
    lines: list[str] = []
    for mistake in error.errors():
        # Each form has the source's own settings, and so repeats their mistakes.
        if "forms" in mistake["loc"] and lines:
            continue
        key = ".".join(str(part) for part in mistake["loc"] if part not in ("[key]", "duckdb", "bigquery"))
        if mistake["type"] == "value_error":
            fix = mistake["msg"].removeprefix("Value error, ")
        elif mistake["type"] == "missing":
            fix = "this key is required; add it"
        else:
            fix = f"{mistake['msg']}, not {mistake['input']!r}"
        lines.append(": ".join(filter(None, ["headrace.yaml", key, fix])))
    return "\n".join(lines)


def load_config(path: Path, environment: str) -> Config:
    if environment not in ENVIRONMENTS:
        raise UsageError(f"HEADRACE_ENV is '{environment}'; use one of: {', '.join(ENVIRONMENTS)}")
    given = _for_environment(with_export_environments(read_yaml(path)), environment)
    own_sources = mapping_at(given.get("sources"), "headrace.yaml: sources")
    given["sources"] = _sources(own_sources, built_in=given.get("built_in") is not False)
    if isinstance(countries := given.get("countries", Config.model_fields["countries"].default), dict):
        given["sources"] = {
            name: extracted(name, found, [*countries]) for name, found in given["sources"].items()
        }
    try:
        return Config.model_validate(given)
    except ValidationError as error:
        raise UsageError(_explained(error)) from None
