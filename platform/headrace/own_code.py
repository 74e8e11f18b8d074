"""Loads the Python files in a project's `defs/` folder. A mistake in one must not stop anything else."""

import sys
import traceback
from contextlib import suppress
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
from pydantic import BaseModel

from headrace.own_imports import FOLDER, Texts, import_from, module_name
from headrace_resources.project import Project
from headrace_resources.stores.folder import FolderStore

LOADS = "loads"
_SAVED = "last_good_defs.json"


def own_files(root: Path) -> list[Path]:
    files = (path.relative_to(root) for path in (root / FOLDER).rglob("*.py"))
    return sorted(path for path in files if not any(part.startswith(".") for part in path.parts))


class _SavedFolder(BaseModel):
    """The newest state of `defs/` in which no file that used to load had a mistake."""

    texts: Texts = {}
    loaded: set[Path] = set()


def _load(file: Path, known: set[int]) -> Definitions:
    """The file's definitions, less the `known` ones, which it has only imported from another file."""
    module = import_module(module_name(file))
    given = [value for value in vars(module).values() if isinstance(value, Definitions)]
    found = Definitions.merge(*given) if given else load_definitions_from_module(module)
    lists: dict[str, Any] = {
        kind: [item for item in getattr(found, kind) or [] if _identity(item) not in known]
        for kind in ("assets", "asset_checks", "jobs", "sensors", "schedules")
    }
    return Definitions(**lists, resources=found.resources, executor=found.executor, loggers=found.loggers)


def _identity(item: object) -> int:
    """The same for each copy of a definition. Dagster's loader copies assets, but not their ops."""
    return id(item.node_def if isinstance(item, AssetsDefinition) and item.is_executable else item)


def _stand_in(file: Path, error: BaseException) -> Definitions:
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


def _merge_files(ours: Definitions, files: list[Path]) -> tuple[Definitions, dict[Path, BaseException]]:
    """Headrace's definitions with those of each file that loads, and the error of each other file."""
    parts: dict[Path, Definitions] = {}
    errors: dict[Path, BaseException] = {}
    known = set[int]()
    for file in files:
        try:
            parts[file] = part = _load(file, known)
        except (Exception, SystemExit) as error:
            errors[file] = error
        else:
            lists = (part.assets, part.asset_checks, part.jobs, part.sensors, part.schedules)
            known.update(_identity(item) for items in lists for item in items or [])
    with suppress(Exception):
        return _loadable(ours, *parts.values()), errors
    # One by one, to find the file at fault, and twice, because a file may need one that comes after it.
    merged = ours
    for file in [*parts, *parts]:
        if file in parts:
            try:
                merged = _loadable(merged, parts[file])
            except Exception as error:
                errors[file] = error
            else:
                del parts[file]
                errors.pop(file, None)
    return merged, errors


def with_own_code(ours: Definitions, project: Project) -> Definitions:
    root, saved_file = project.root, project.work_folder / _SAVED
    if not (files := own_files(root)):
        saved_file.unlink(missing_ok=True)
        return ours
    sys.path.append(str(root))
    texts = {file: (root / file).read_bytes().decode("latin-1") for file in files}
    import_from(root, texts)
    merged, errors = _merge_files(ours, files)
    saved = _SavedFolder.model_validate_json(saved_file.read_bytes() if saved_file.exists() else "{}")
    if saved.loaded & errors.keys():
        # Dagster fails a running backfill for good as soon as one of its assets leaves the graph.
        import_from(root, saved.texts)
        earlier, earlier_errors = _merge_files(ours, sorted(saved.loaded))
        if earlier_errors:  # As after a change to headrace.yaml or to a library.
            import_from(root, texts)
            merged, _ = _merge_files(ours, files)
        else:
            merged = earlier
    elif (current := _SavedFolder(texts=texts, loaded=texts.keys() - errors.keys())) != saved:
        with FolderStore(project.work_folder).writing(_SAVED) as file:
            file.write_bytes(current.model_dump_json().encode())
    extra = Definitions.merge(Definitions(), *(_stand_in(file, error) for file, error in errors.items()))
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
