"""Loads the Python files in a project's `defs/` folder. A mistake in one must not stop anything else."""

import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any

from dagster import (
    AssetCheckResult,
    AssetKey,
    AssetsDefinition,
    AssetSelection,
    AssetSpec,
    AutomationConditionSensorDefinition,
    DefaultSensorStatus,
    Definitions,
    RepositoryDefinition,
    asset_check,
    load_definitions_from_module,
)

FOLDER, LOADS = "defs", "loads"


def own_files(root: Path) -> list[Path]:
    files = (path.relative_to(root) for path in (root / FOLDER).rglob("*.py"))
    return sorted(path for path in files if not any(part.startswith(".") for part in path.parts))


def _load(file: Path, known: set[int]) -> Definitions:
    """Less what another file has given already, which this one may import."""
    module = import_module(".".join(file.with_suffix("").parts).removesuffix(".__init__"))
    given = [value for value in vars(module).values() if isinstance(value, Definitions)]
    found = Definitions.merge(*given) if given else load_definitions_from_module(module)
    lists: dict[str, Any] = {
        kind: [item for item in getattr(found, kind) or [] if _identity(item) not in known]
        for kind in ("assets", "asset_checks", "jobs", "sensors", "schedules")
    }
    return Definitions(**lists, resources=found.resources, executor=found.executor, loggers=found.loggers)


def _identity(item: object) -> int:
    """Dagster's loader copies assets, but not their ops."""
    return id(item.node_def if isinstance(item, AssetsDefinition) and item.is_executable else item)


def _showing(file: Path, error: BaseException) -> Definitions:
    """An asset that stands for the file, with a check that fails."""
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.endswith(str(file))
    ]
    place = f"{file}, line {lines[-1]}" if lines else str(file)
    cause, key = f"{place}: {type(error).__name__}: {error}", file.with_suffix("").parts
    description = f"This file does not load. The check `{LOADS}` has the error."

    @asset_check(asset=key, name=LOADS)
    def loads() -> AssetCheckResult:
        return AssetCheckResult(passed=False, metadata={"problems": cause})

    spec = AssetSpec(key, description=description, group_name=FOLDER, metadata={"error": cause})
    return Definitions(assets=[spec], asset_checks=[loads])


def _loadable(*parts: Definitions) -> Definitions:
    Definitions.validate_loadable(merged := Definitions.merge(*parts))
    return merged


def with_own_code(ours: Definitions, root: Path) -> Definitions:
    if not (files := own_files(root)):
        return ours
    sys.path.append(str(root))
    parts, broken, known = {}, [], set[int]()
    for file in files:
        try:
            parts[file] = part = _load(file, known)
        except (Exception, SystemExit) as error:
            broken.append(_showing(file, error))
        else:
            lists = (part.assets, part.asset_checks, part.jobs, part.sensors, part.schedules)
            known.update(_identity(item) for items in lists for item in items or [])
    try:
        merged = _loadable(ours, *parts.values())
    except Exception:  # Find whose fault it is. A file may need one that comes after it.
        merged = ours
        for is_last_try in (False, True):
            for file, part in list(parts.items()):
                try:
                    merged = _loadable(merged, part)
                    del parts[file]
                except Exception as error:
                    broken += [_showing(file, error)] * is_last_try
    extra = Definitions.merge(Definitions(), *broken)
    if not any(isinstance(sensor, AutomationConditionSensorDefinition) for sensor in merged.sensors or []):
        # Dagster's own would start stopped.
        automation = AutomationConditionSensorDefinition(
            "automation",
            target=AssetSelection.all(),
            default_status=DefaultSensorStatus.RUNNING,
            minimum_interval_seconds=10,
        )
        extra = Definitions.merge(extra, Definitions(sensors=[automation]))
    return Definitions.merge(merged, extra)


def broken_files(repository: RepositoryDefinition | None) -> dict[AssetKey, str]:
    """The error of each file in `defs/` that does not load."""
    assets = repository.asset_graph.asset_nodes if repository else []
    return {
        asset.key: str(asset.metadata["error"])
        for asset in assets
        if asset.key.path[0] == FOLDER and "error" in asset.metadata
    }
