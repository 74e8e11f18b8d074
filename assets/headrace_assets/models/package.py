"""The files of Headrace's dbt package, fitted to one project's settings and to the team's own models."""

import json
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import yaml

from headrace_assets.models.analytics import with_chosen_marts
from headrace_assets.models.generated import generated_files, unused_families, with_configured_columns
from headrace_assets.models.team_project import SourceTable, TeamProject
from headrace_resources.config import Config

_ASSETS = Path(__file__).parents[1]
# In a wheel, and in a checkout.
TEMPLATE = next(path for path in (_ASSETS / "dbt_template", _ASSETS.parents[1] / "dbt") if path.is_dir())
_REFERENCE = re.compile(rb"(?<=\bref\(')\w+(?='\))")


def _with_renamed_models(properties: bytes, names: Mapping[str, str]) -> bytes:
    described = yaml.load(properties, yaml.CSafeLoader)
    for model in described.get("models", []):
        if model["name"] in names:
            model["config"] = model.get("config", {}) | {"alias": model["name"]}
            model["name"] = names[model["name"]]
    return json.dumps(described, indent=1, ensure_ascii=False).encode()


def _apart_from(taken: set[str], files: dict[str, bytes]) -> dict[str, bytes]:
    """Renames models whose names the team uses, as `ref` would find the team's. Tables keep their names."""
    models = {PurePosixPath(path).stem for path in files if re.fullmatch(r"models/.*\.sql", path)}
    if not (names := {name: f"{name}_built_in" for name in models & taken}):
        return files
    renamed = {}
    for name, content in files.items():
        path = PurePosixPath(name)
        if path.parts[0] == "models" and path.suffix == ".yml":
            content = _with_renamed_models(content, names)
        elif path.parts[0] == "models" and path.suffix == ".sql":
            path = path.with_stem(names.get(path.stem, path.stem))
        renamed[str(path)] = _REFERENCE.sub(
            lambda found: names.get(found[0].decode(), found[0].decode()).encode(), content
        )
    return renamed


def package_files(config: Config, team: TeamProject, filled: Mapping[str, SourceTable]) -> dict[str, bytes]:
    """By path in the package."""
    # The unit tests hold for the default rules only.
    left_out = unused_families(config) | {"_unit_tests.yml"}
    files = {
        file.relative_to(TEMPLATE).as_posix(): with_configured_columns(file.read_bytes(), config)
        for file in sorted(TEMPLATE.rglob("*.*"))
        if not left_out.intersection(file.relative_to(TEMPLATE).parts)
    }
    files |= {name: text.encode() for name, text in generated_files(config, filled).items()}
    return _apart_from(team.model_names, with_chosen_marts(files, config, team))
