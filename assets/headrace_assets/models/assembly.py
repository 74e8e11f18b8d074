"""Makes a dbt project ready to run: Headrace's package, macros and profile go beside the team's files."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from filelock import FileLock

from headrace_assets.models.package import package_files
from headrace_assets.models.profiles import offer_profile, write_profile
from headrace_assets.models.root_macros import root_macros
from headrace_assets.models.team_project import TeamProject
from headrace_resources.config import Config
from headrace_resources.dbt import PACKAGE, DbtProject
from headrace_resources.dbt.files import write_folder, write_if_changed
from headrace_resources.digests import digest
from headrace_resources.errors import UsageError
from headrace_resources.warehouse import Warehouse

_DEFAULT_FOLDER = Config.model_fields["dbt_project"].default
_VARIABLE = re.compile(rb"""env_var\(\s*['"](\w+)""")


def _team_project(config: Config, folder: Path) -> TeamProject:
    if not (settings := folder / "dbt_project.yml").exists():
        if config.dbt_project != _DEFAULT_FOLDER:
            raise UsageError(f"headrace.yaml: dbt_project: there is no dbt_project.yml in {folder}")
        write_if_changed(settings, Path(__file__).with_name("starter_project.yml").read_bytes())
    # Format 1 kept Headrace's files here, and such a project's dbt_project.yml still lists the folder.
    if (folder / "built_in/macros/settings.sql").exists():
        shutil.rmtree(folder / "built_in")
    team = TeamProject(folder)
    team.require_installed_packages()
    return team


def _hashes(team: TeamProject) -> tuple[dict[str, object], dict[str, object]]:
    """Of the team's models, and of all that they share: other files, packages and variables."""
    models: dict[str, object] = {}
    shared: dict[str, object] = {}
    for project in [team, *team.packages]:
        for file, content in project.files.items():
            hashes = models if file in team.model_files else shared
            hashes[os.path.relpath(file, team.folder)] = hashlib.sha256(content).hexdigest()
            for variable in map(bytes.decode, _VARIABLE.findall(content)):
                shared[f"${variable}"] = os.environ.get(variable)
    return models, shared


def assemble(
    config: Config, folder: Path, work_folder: Path, warehouse: Warehouse, *, scratch: bool = False
) -> DbtProject:
    """`work_folder` is named after the environment."""
    environment, cache = work_folder.name, work_folder / ("dbt-scratch" if scratch else "dbt")
    output = warehouse.dbt_output()
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(work_folder.parent / "assembly.lock"):
        team = _team_project(config, folder)
        filled = {
            name: team.source_table(source.dbt_source, f"sources.{name}.dbt_source")
            for name, source in config.active_sources.items()
            if source.dbt_source
        }
        package = package_files(config, team, filled)
        macros = {"macros.sql": root_macros(team, filled).encode()}
        write_folder(team.packages_folder / PACKAGE, package)
        write_folder(team.generated_macros_folder, macros)
        write_profile(cache / "profiles.yml", team.profile, environment, {environment: output})
        if not scratch:
            offer_profile(team, environment, output)
    ours = {name: hashlib.sha256(content).hexdigest() for name, content in (package | macros).items()}
    models, shared = _hashes(team)
    fingerprint = digest(ours, shared, models)
    return DbtProject(folder, cache, fingerprint, digest(ours, shared), digest(fingerprint, output), scratch)
