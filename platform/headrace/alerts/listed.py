"""What the alerts make of the list of problems: one cause for each asset, and the page to link to."""

from collections import defaultdict
from collections.abc import Iterable

from dagster import AssetCheckKey, AssetKey, DagsterInstance

from headrace.problems import Problem, ProblemKind


def by_asset(problems: Iterable[Problem], *kinds: ProblemKind) -> dict[str, list[Problem]]:
    found = defaultdict(list)
    for problem in problems:
        if problem.kind in kinds:
            found[problem.asset].append(problem)
    return found


def cause_of(problems: list[Problem]) -> str:
    return "\n".join(problem.message for problem in problems)


def page_of(asset: str, run_ids: Iterable[str]) -> str:
    """The first of these runs, else the asset. What a sensor finds has no run."""
    return next((f"runs/{run_id}" for run_id in run_ids if run_id), f"assets/{asset}")


def last_check_page(instance: DagsterInstance, asset: str, check: str) -> str:
    key = AssetCheckKey(AssetKey.from_user_string(asset), check)
    results = instance.event_log_storage.get_asset_check_execution_history(key, 10)
    return page_of(asset, (result.run_id for result in results))
