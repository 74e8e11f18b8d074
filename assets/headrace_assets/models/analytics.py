"""Fits the analytics models to a project: their settings, and only the models that its marts need."""

import json
import re
from pathlib import PurePosixPath
from typing import Any

import yaml

from headrace_assets.models.generated import unused_families
from headrace_assets.models.team_project import TeamProject
from headrace_resources.config import Config
from headrace_resources.config.analytics import funnels_in_force
from headrace_resources.config.currencies import rough_rates

_FOLDERS = ("models/marts/analytics/", "models/intermediate/analytics/")
_DESCRIPTIONS = [f"{folder}_models.yml" for folder in _FOLDERS]
_OVERVIEW = "models/marts/analytics/_overview.md"
_SPEND_CHECK = "tests/analytics/ad_spend_is_read.sql"
_REFERENCE = re.compile(r"(?<=\bref\(')\w+(?='\))")
_SPEND = {"date": "date", "amount": "decimal"} | dict.fromkeys(
    ["source", "medium", "campaign", "currency"], "text"
)
_RATES = {"date": "date", "currency": "text", "rate": "decimal"}


def _can_read(config: Config, name: str, types: dict[str, str], *, per_country: bool) -> bool:
    """A project may have a source of its own under a built-in one's name."""
    source = config.active_sources.get(name)
    if not source or source.per_country != per_country:
        return False
    return types.items() <= {column: spec.type for column, spec in source.columns.items()}.items()


def _names(models: dict[str, str], marts: list[str], taken: set[str], *, has_rates: bool) -> dict[str, str]:
    """The name of each model that the marts need. A mart that is only an input becomes an intermediate."""
    # People's totals ride on a model that other marts share.
    optional = {} if "people" in marts else {"int_person_history": {"int_amounts"}}
    optional |= {} if has_rates else {"int_rates_used": {"int_rates"}}
    needed = list(marts)
    for name in needed:
        inputs = set(_REFERENCE.findall(models[name])) - optional.get(name, set())
        needed += sorted(inputs & models.keys() - set(needed))
    names = {name: name if name in marts else f"int_{name.removeprefix('int_')}" for name in needed}
    return {name: f"{called}_built_in" if called in taken else called for name, called in names.items()}


def _renamed(described: dict[str, Any], name: str) -> dict[str, Any]:
    for test in described.get("data_tests", []):
        if "built_in.unique_key" in test:
            test["built_in.unique_key"]["name"] = f"{name}_key"
    return described | {"name": name}


def with_chosen_marts(built_in: dict[str, bytes], config: Config, team: TeamProject) -> dict[str, bytes]:
    """`built_in` is by path. A model of the team's takes the place of a mart of its name."""
    files = {
        path: content
        for path, content in built_in.items()
        if not path.startswith(_FOLDERS) and path != _SPEND_CHECK
    }
    models = {
        PurePosixPath(path).stem: content.decode()
        for path, content in built_in.items()
        if path.startswith(_FOLDERS) and path.endswith(".sql")
    }
    if config.built_in and not team.has_overview:
        files[_OVERVIEW] = built_in[_OVERVIEW]
    taken = team.model_names
    funnels = funnels_in_force(config.funnels, config.sessions)
    left_out = taken | (set() if funnels else {"funnel_daily"})
    marts = [name for name, is_on in config.marts if is_on and name not in left_out]
    has_rates = _can_read(config, "exchange_rates", _RATES, per_country=False)
    names = _names(
        models, [] if "clickstream" in unused_families(config) else marts, taken, has_rates=has_rates
    )

    for name, called in names.items():
        sql = _REFERENCE.sub(lambda found: names.get(found[0], found[0]), models[name])
        files[f"{_FOLDERS[name not in marts]}{called}.sql"] = sql.encode()
    described = {
        model["name"]: model
        for path in _DESCRIPTIONS
        for model in yaml.load(built_in[path], yaml.CSafeLoader)["models"]
    }
    event_columns = described["events"]["columns"]
    known = {column["name"] for column in event_columns}
    passed = [name for name in config.sessions.pass_through if name not in known]
    event_columns += [
        {"name": name, "description": "The events source's column of this name."} for name in passed
    ]
    if names:
        kept = [_renamed(described[name], called) for name, called in names.items()]
        files[_DESCRIPTIONS[0]] = json.dumps({"models": kept}, indent=1).encode()

    has_spend = "campaign_daily" in names and _can_read(config, "ad_spend", _SPEND, per_country=True)
    if "campaign_daily" in names and "ad_spend" in config.active_sources and not has_spend:
        files[_SPEND_CHECK] = built_in[_SPEND_CHECK]
    # Names, numbers and a currency's code, so nothing in it can open a Jinja tag.
    settings = {
        "reporting_currency": config.reporting_currency,
        "window_days": config.attribution.window_days,
        "funnels": funnels,
        "passed_to_events": passed,
        "has_people": "people" in names,
        "has_spend": has_spend,
        "has_rates": has_rates,
        "rough_rates": {code.lower(): rate for code, rate in rough_rates(config.reporting_currency).items()},
    }
    macro = (
        f"{{% macro analytics() %}}\n{{% do return({json.dumps(settings, indent=1)}) %}}\n{{% endmacro %}}\n"
    )
    return files | {"macros/analytics/settings.sql": macro.encode()}
