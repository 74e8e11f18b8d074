"""Reads `headrace.yaml`: merges it over the defaults, picks an environment, and words its mistakes."""

import os
import re
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from headrace_resources.config import Config
from headrace_resources.config.base import suggestion
from headrace_resources.config.live import extracted
from headrace_resources.errors import UsageError

ENVIRONMENTS = ["dev", "staging", "prod"]
# Rules stay the same everywhere, so that what passed in staging is what runs in production.
_BY_ENVIRONMENT = [
    *("landing", "lake", "ledger", "warehouse", "serve", "queue_url", "ui_url"),
    *("sensors", "schedules", "alerts", "workers"),
]
_CHANGES = {"shape", "version", "tombstone", "unchanged", "columns"}
_VARIABLES = {"landing": "HEADRACE_LANDING", "queue_url": "HEADRACE_QUEUE_URL", "ui_url": "HEADRACE_UI_URL"}


class _Loader(yaml.CSafeLoader):
    """Keeps `no` (Norway) and `on` as text, and refuses a key given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{key.value}' appears twice; join the two entries", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_constructor(
    "tag:yaml.org,2002:bool",
    lambda _, node: {"true": True, "false": False}.get(str(node.value).lower(), node.value),
)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise UsageError(f"{path}{place}: {error.problem}") from None
    except (yaml.YAMLError, OSError) as error:
        raise UsageError(f"{path}: {error}") from None
    return _mapping(content, str(path))


def _mapping(value: object, key: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(f"{key}: expected lines of 'key: value', not {value!r}")
    return value or {}


def _merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merged(base.get(key), value) for key, value in over.items()}
    return over


def _spelled_out(sources: dict[str, Any]) -> dict[str, Any]:
    """Expands the short forms `source: false` and `column: type`."""
    expanded = {}
    for name, given in sources.items():
        key = f"headrace.yaml: sources.{name}"
        source: dict[str, Any] = {"enabled": given} if isinstance(given, bool) else dict(_mapping(given, key))
        if "columns" in source:
            source["columns"] = {
                column: {"type": spec} if isinstance(spec, str) else spec or {}
                for column, spec in _mapping(source["columns"], f"{key}.columns").items()
            }
        expanded[name] = source
    return expanded


@cache
def _presets() -> dict[str, Any]:
    return _spelled_out(_read(Path(__file__).with_name("presets.yaml")))


def preset_for(first_row: str, source: str) -> str | None:
    """The preset for the vendor that wrote a file with this row."""
    row = first_row[: 2**16]
    # Segment's event may hold another vendor's ids among its properties.
    is_segment = '"messageId"' in row and re.search(r'"type"\s*:\s*"(track|page|screen|identify)"', row)
    for name, preset in _presets().items():
        fits = "only_for" not in preset or (preset["only_for"] == source and not is_segment)
        if fits and re.search(preset["told_by"], row):
            return name
    return None


def preset_settings(source: str, name: Any) -> dict[str, Any]:
    key = f"headrace.yaml: sources.{source}.preset"
    if not isinstance(name, str) or name not in _presets():
        raise UsageError(f"{key}: unknown preset '{name}'; {suggestion(str(name), list(_presets()))}")
    preset = dict(_presets()[name])
    del preset["told_by"]
    if (only_for := preset.pop("only_for", source)) != source:
        raise UsageError(f"{key}: {name} is for the source {only_for}")
    if source in ("events", "payment_events") and "tombstone" in preset:  # Their rows never change.
        return {setting: preset[setting] for setting in preset.keys() - _CHANGES}
    return preset


def _is_another(own: dict[str, Any], built_in: dict[str, Any]) -> bool:
    """Whether it declares a whole source, and does not just adjust the built-in one of its name."""
    types = {name: spec.get("type", "text") for name, spec in built_in["columns"].items()}
    columns = own.get("columns", {})
    fits = all(
        name in types and (not isinstance(spec, dict) or spec.get("type", types[name]) == types[name])
        for name, spec in columns.items()
    )
    return bool(columns) and ("key" in own or "shape" in own or not fits)


def _sources(given: dict[str, Any], built_in: bool) -> dict[str, Any]:
    defaults = _spelled_out(_read(Path(__file__).with_name("default_sources.yaml"))) if built_in else {}
    own = _spelled_out(given)
    for name in ("exchange_rates", "ad_spend"):  # Common names for a project's own sources.
        if built_in and _is_another(own.get(name, {}), defaults[name]):
            del defaults[name]
    presets = {
        name: preset_settings(name, source["preset"]) for name, source in own.items() if source.get("preset")
    }
    sources: dict[str, Any] = _merged(_merged(defaults, presets), own)
    for name, default in defaults.items():
        for column, spec in default["columns"].items():
            needed, merged = spec.get("type", "text"), sources[name]["columns"][column]
            if isinstance(merged, dict) and merged.get("type", "text") != needed:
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
    environments = _mapping(given.pop("environments", None), "headrace.yaml: environments")
    for name, overrides in environments.items():
        key = f"headrace.yaml: environments.{name}"
        if name not in ENVIRONMENTS:
            raise UsageError(f"{key}: unknown environment; {suggestion(str(name), ENVIRONMENTS)}")
        for setting in _mapping(overrides, key):
            if setting not in _BY_ENVIRONMENT:
                raise UsageError(
                    f"{key}.{setting}: cannot differ by environment; "
                    + suggestion(str(setting), _BY_ENVIRONMENT)
                )
    chosen = given | (environments.get(environment) or {})
    if deployment := os.environ.get("HEADRACE_DEPLOYMENT"):
        chosen = _merged(chosen, _read(Path(deployment)))
    chosen |= {key: os.environ[name] for key, name in _VARIABLES.items() if os.environ.get(name)}
    return {key: _with_variables(value) if key in _BY_ENVIRONMENT else value for key, value in chosen.items()}


def _explained(error: ValidationError) -> str:
    lines = []
    for mistake in error.errors():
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
    given = _for_environment(_read(path), environment)
    own_sources = _mapping(given.get("sources"), "headrace.yaml: sources")
    given["sources"] = _sources(own_sources, built_in=given.get("built_in") is not False)
    if isinstance(countries := given.get("countries", Config.model_fields["countries"].default), dict):
        given["sources"] = {
            name: extracted(name, found, [*countries]) for name, found in given["sources"].items()
        }
    try:
        return Config.model_validate(given)
    except ValidationError as error:
        raise UsageError(_explained(error)) from None
