"""Keeps a project's `dbt/` folder complete: the built-in models beside the user's, and a profile."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from filelock import FileLock

from headrace_assets.models.analytics import with_chosen_marts
from headrace_assets.models.generated import generated_files, unused_families, with_configured_columns
from headrace_resources.config import Config
from headrace_resources.dbt import DbtProject
from headrace_resources.digests import digest
from headrace_resources.warehouse import Warehouse

_PACKAGE = Path(__file__).parents[1]
# In a wheel, and in a checkout.
TEMPLATE = next(path for path in (_PACKAGE / "dbt_template", _PACKAGE.parents[1] / "dbt") if path.is_dir())
_NOT_SOURCE = {"built_in", "target", "logs", "profiles.yml"}


def _write(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.tmp")
        partial.write_bytes(content)
        partial.replace(path)


def _files(folder: Path, skipped: set[str]) -> Iterator[tuple[str, Path]]:
    for entry in sorted(folder.iterdir()):
        if entry.name not in skipped and not entry.name.startswith("."):
            for file in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
                if file.is_file():
                    yield file.relative_to(folder).as_posix(), file


def _built_in(config: Config) -> dict[str, bytes]:
    # The unit tests hold for the default rules only.
    left_out = unused_families(config) | {"_unit_tests.yml"}
    return {
        name: with_configured_columns(file.read_bytes(), config)
        for name, file in _files(TEMPLATE, {"dbt_project.yml"})
        if not left_out & set(name.split("/"))
    } | {name: text.encode() for name, text in generated_files(config).items()}


def _users_files(folder: Path) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, file in _files(folder, _NOT_SOURCE):
        content = file.read_bytes()
        found[name] = hashlib.sha256(content).hexdigest()
        for variable in re.findall(rb"""env_var\(\s*['"](\w+)""", content):
            found[f"${variable.decode()}"] = os.environ.get(variable.decode())
    return found


def _write_profile(path: Path, target: str, outputs: dict[str, object]) -> None:
    _write(path, json.dumps({"headrace": {"target": target, "outputs": outputs}}, indent=2).encode())


def assemble(
    config: Config, folder: Path, work_folder: Path, warehouse: Warehouse, *, scratch: bool = False
) -> DbtProject:
    """`work_folder` is named after the environment."""
    environment, cache = work_folder.name, work_folder / ("dbt-scratch" if scratch else "dbt")
    built_in, output = with_chosen_marts(_built_in(config), config, folder), warehouse.dbt_output()
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(work_folder.parent / "assembly.lock"):
        if not (folder / "dbt_project.yml").exists():
            _write(folder / "dbt_project.yml", (TEMPLATE / "dbt_project.yml").read_bytes())
        for name, content in built_in.items():
            _write(folder / "built_in" / name, content)
        for name, file in list(_files(folder / "built_in", set())):
            if name not in built_in:
                file.unlink()
        _write_profile(cache / "profiles.yml", environment, {environment: output})
        if not scratch:
            # For plain dbt commands. It gains each environment as Headrace first runs there.
            profile = folder / "profiles.yml"
            known = yaml.load(profile.read_bytes(), yaml.CSafeLoader) if profile.exists() else None
            outputs = (known or {}).get("headrace", {}).get("outputs", {}) | {environment: output}
            _write_profile(profile, "{{ env_var('HEADRACE_ENV', 'dev') }}", outputs)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in built_in.items()}
    users = _users_files(folder)
    fingerprint = digest(hashes, users)
    shared = digest(hashes, {name: found for name, found in users.items() if not name.startswith("models/")})
    return DbtProject(folder, cache, fingerprint, shared, digest(fingerprint, output))
