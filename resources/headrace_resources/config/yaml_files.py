"""Reads YAML strictly, and merges one set of settings over another."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from headrace_resources.errors import UsageError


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


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f", line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise UsageError(f"{path}{place}: {error.problem}") from None
    except (yaml.YAMLError, OSError) as error:
        raise UsageError(f"{path}: {error}") from None
    return mapping_at(content, str(path))


def mapping_at(value: object, key: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(f"{key}: expected lines of 'key: value', not {value!r}")
    return value or {}


def merged(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


def spelled_out(sources: dict[str, Any]) -> dict[str, Any]:
    """Expands the short forms `source: false` and `column: type`."""
    expanded = {}
    for name, given in sources.items():
        key = f"headrace.yaml: sources.{name}"
        source: dict[str, Any] = (
            {"enabled": given} if isinstance(given, bool) else dict(mapping_at(given, key))
        )
        if "columns" in source:
            source["columns"] = {
                column: {"type": spec} if isinstance(spec, str) else spec or {}
                for column, spec in mapping_at(source["columns"], f"{key}.columns").items()
            }
        expanded[name] = source
    return expanded
