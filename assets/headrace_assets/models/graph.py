"""The part of dbt's manifest that decides what to run."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import PurePosixPath
from typing import Any

from headrace_resources.dbt import DbtProject
from headrace_resources.dbt.process import DbtError, read_manifest
from headrace_resources.digests import digest
from headrace_resources.warehouse import LAYERS

Node = Mapping[str, Any]
# The path of an asset's key.
Key = tuple[str, ...]
_DEFINING = ("checksum", "config", "description", "columns", "test_metadata")


def layer_of(node: Node) -> str:
    """The schema, as `generate_schema_name` names it before any prefix."""
    folder = node["fqn"][1] if len(node["fqn"]) > 2 else None
    return str(node["config"].get("schema") or (folder if folder in LAYERS else "marts")).strip()


def _day_column(node: Node) -> str | None:
    """The column with the rows' own day. A delivery day only lays out the storage."""
    day: str | None = node["config"].get("meta", {}).get("exact", {}).get("day")
    return None if day == "_delivered_on" else day


@dataclass(frozen=True)
class Model:
    """A model, seed or snapshot."""

    id: str
    name: str
    layer: str
    table: str
    selector: str
    materialized: str
    day: str | None
    parents: frozenset[str]
    # The sources above it; None stands for one that Headrace does not load.
    sources: frozenset[str | None]
    # Changes with its own SQL, settings and tests.
    code: str
    node: Node = field(compare=False, repr=False)

    @property
    def label(self) -> str:
        return f"{self.layer}.{self.table}"

    @property
    def is_built_in(self) -> bool:
        return str(self.node["original_file_path"]).startswith("built_in/")

    @property
    def key(self) -> Key:
        return self.layer, self.name


@dataclass(frozen=True)
class DataTest:
    name: str
    # The model whose check it is, if there is just one.
    model: str | None
    parents: frozenset[str]
    # Its rows hold nothing personal, so history and alerts may show them.
    shows_rows: bool


class Graph:
    def __init__(self, manifest: Node | None = None, mistake: DbtError | None = None) -> None:
        """With a `mistake`, the manifest is the last that parsed."""
        self.mistake = mistake
        self.source_nodes: Mapping[str, Node] = manifest["sources"] if manifest else {}
        nodes = manifest["nodes"] if manifest else {}
        parents = {id: frozenset(node["depends_on"].get("nodes", [])) for id, node in nodes.items()}
        sources: dict[str, frozenset[str | None]] = {
            id: frozenset(source["config"]["meta"]["sources"] if source["source_name"] == "raw" else [None])
            for id, source in self.source_nodes.items()
        }
        self.models: dict[str, Model] = {}
        self.tests: dict[str, DataTest] = {}
        definitions = defaultdict(list)
        for id, node in sorted(nodes.items()):
            is_test = node["resource_type"] == "test"
            for defined in parents[id] if is_test else [id]:
                definitions[defined].append([id, *(node.get(part) for part in _DEFINING)])
            if is_test:
                only_parent = next(iter(parents[id])) if len(parents[id]) == 1 else None
                shows_rows = bool(node["config"].get("meta", {}).get("show_rows"))
                self.tests[id] = DataTest(
                    node["name"], node.get("attached_node") or only_parent, parents[id], shows_rows
                )
        for id in TopologicalSorter(parents).static_order():
            if (node := nodes.get(id)) and node["resource_type"] in ("model", "seed", "snapshot"):
                sources[id] = frozenset(name for parent in parents[id] for name in sources[parent])
                self.models[id] = Model(
                    id=id,
                    name=node["name"] + (f"_v{node['version']}" if node.get("version") else ""),
                    layer=layer_of(node),
                    table=node["alias"],
                    selector=f"fqn:{'.'.join(node['fqn'])},resource_type:{node['resource_type']}",
                    materialized=node["config"]["materialized"],
                    day=_day_column(node),
                    parents=parents[id].intersection(self.models),
                    sources=sources[id],
                    code=digest(definitions[id]),
                    node=node,
                )

    @property
    def tables(self) -> list[Model]:
        """All but the ephemeral, which are only part of other models' SQL."""
        return [model for model in self.models.values() if model.materialized != "ephemeral"]

    def key_of(self, file: str | None) -> Key:
        """The asset that shows a mistake in this file: its model's, also if that has never parsed."""
        for model in self.tables:
            if model.node["original_file_path"] == file:
                return model.key
        path = PurePosixPath(file or "")
        if path.parts[:1] == ("models",) and path.suffix == ".sql":
            return path.parts[1] if path.parts[1] in LAYERS else "marts", path.stem
        return "dbt", "project"

    def with_ancestors(self, ids: Iterable[str]) -> set[str]:
        found = set(ids)
        for model in reversed(self.models.values()):
            if model.id in found:
                found |= model.parents
        return found

    def with_descendants(self, ids: Iterable[str]) -> set[str]:
        found = set(ids)
        for model in self.models.values():
            if model.parents & found:
                found.add(model.id)
        return found


def read_graph(dbt: DbtProject) -> Graph:
    return Graph(read_manifest(dbt))


def last_good_graph(dbt: DbtProject) -> Graph:
    """For definitions, which must load so that files keep loading, whatever is wrong with a model."""
    remembered = dbt.parse_folder / "mistake.txt"
    if remembered.exists() and not dbt.manifest.exists():
        mistake = DbtError(remembered.read_text("utf-8"))
    else:
        try:
            return read_graph(dbt)
        except DbtError as error:
            mistake, partial = error, remembered.with_suffix(f".{os.getpid()}")
            partial.parent.mkdir(parents=True, exist_ok=True)
            partial.write_text(str(error), "utf-8")
            partial.replace(remembered)
    last = max(dbt.cache.glob("parse-*/manifest.json"), key=lambda path: path.stat().st_mtime, default=None)
    return Graph(json.loads(last.read_bytes()) if last else None, mistake)
