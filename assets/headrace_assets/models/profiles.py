"""dbt's profiles: one for Headrace's runs, and one for plain dbt commands in the team's folder."""

import json
import subprocess
from pathlib import Path
from typing import Any

import yaml

from headrace_assets.models.team_project import TeamProject
from headrace_resources.dbt.files import write_if_changed

_BY_VARIABLE = "{{ env_var('HEADRACE_ENV', 'dev') }}"
# dbt writes the second beside the profile that it uses.
_GENERATED = ("profiles.yml", ".user.yml")


def write_profile(file: Path, name: str, target: str, outputs: dict[str, Any]) -> bool:
    return write_if_changed(
        file, json.dumps({name: {"target": target, "outputs": outputs}}, indent=2).encode()
    )


def _generated_outputs(file: Path) -> dict[str, Any] | None:
    """None if the team wrote the file."""
    try:
        [profile] = json.loads(file.read_bytes()).values()
        return dict(profile["outputs"]) if profile["target"] == _BY_VARIABLE else None
    except (ValueError, AttributeError, KeyError, TypeError):
        return None


def _is_in_home_folder(profile: str) -> bool:
    file = Path.home() / ".dbt" / "profiles.yml"
    return file.is_file() and profile in (yaml.load(file.read_bytes(), yaml.CSafeLoader) or {})


def _keep_out_of_git(folder: Path) -> None:
    """The team's own .gitignore is not Headrace's to edit, so then the clone's list of exclusions is used."""
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("".join(f"/{name}\n" for name in (".gitignore", *_GENERATED)), "utf-8")
        return
    if not any((parent / ".git").exists() for parent in (folder, *folder.parents)):
        return

    def git(*arguments: str) -> list[str]:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, encoding="utf-8")
        return done.stdout.splitlines()

    tracked = set(_GENERATED) - set(git("check-ignore", *_GENERATED))
    if tracked and (place := git("rev-parse", "--git-path", "info/exclude", "--show-prefix")):
        (exclusions := folder / place[0]).parent.mkdir(exist_ok=True)
        with exclusions.open("a", encoding="utf-8") as file:
            file.writelines(f"\n/{place[1]}{name}\n" for name in sorted(tracked))


def offer_profile(team: TeamProject, environment: str, output: dict[str, Any]) -> None:
    """It gains each environment as Headrace first runs there. A profile of the team's own stays in force."""
    file = team.folder / "profiles.yml"
    if not file.exists() and _is_in_home_folder(team.profile):
        return
    outputs = _generated_outputs(file) if file.exists() else {}
    if outputs is None:
        return
    if write_profile(file, team.profile, _BY_VARIABLE, outputs | {environment: output}):
        _keep_out_of_git(team.folder)
