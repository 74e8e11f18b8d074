"""Reloads the code location when the UI's definitions are out of date."""

from contextlib import suppress
from typing import Any

import requests
from dagster import SensorEvaluationContext, SensorResult

from headrace.own_code import own_files
from headrace.sensors.current import WORK_SECONDS
from headrace_assets import stages
from headrace_assets.models.graph import last_good_graph
from headrace_assets.raw.days import first_day
from headrace_resources.digests import digest
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project

_RELOAD = """mutation($name: String!) {
  reloadRepositoryLocation(repositoryLocationName: $name) { __typename ... on Error { message } }
}"""


def rules_of(project: Project) -> str:
    """Changes with the configuration and with any model."""
    return digest(project.config.model_dump(), stages.dbt_project(project).fingerprint)


def version_of(project: Project, rules: str) -> str:
    own_code = {str(file): (project.root / file).read_bytes() for file in own_files(project.root)}
    return digest(rules, first_day(project.ledger), own_code)


def _reload(ui_url: str, location: str) -> None:
    request: dict[str, Any] = {"query": _RELOAD, "variables": {"name": location}}
    try:
        # The web server goes on with a reload that outlasts this tick.
        with suppress(requests.ReadTimeout):
            response = requests.post(f"{ui_url.rstrip('/')}/graphql", json=request, timeout=WORK_SECONDS)
            response.raise_for_status()
            answer = response.json()["data"]["reloadRepositoryLocation"]
            if "message" in answer:
                raise HeadraceError(f"the UI at {ui_url} did not reload {location}: {answer['message']}")
    except requests.RequestException as error:
        raise HeadraceError(
            f"the UI shows old definitions and cannot be reached at {ui_url} ({type(error).__name__}); "
            "set ui_url, or reload the code location by hand"
        ) from None


def reload_tick(project: Project, context: SensorEvaluationContext, loaded_version: str) -> SensorResult:
    """A deployed daemon refreshes its own code, so only the cursor knows what the web server has."""
    version = version_of(project, rules_of(project))
    if version == (context.cursor or loaded_version):
        return SensorResult(skip_reason="The definitions are up to date.", cursor=version)
    last_good_graph(stages.dbt_project(project))  # Parsed now, so that the reload is quick.
    origin = context.code_location_origin
    _reload(project.config.ui_url, origin.location_name if origin else "headrace")
    return SensorResult(skip_reason="Reloaded.", cursor=version)
