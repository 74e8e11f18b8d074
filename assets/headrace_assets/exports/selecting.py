"""Takes the rows that an export selects out of the warehouse: all, or those of the keys that changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace_assets.models.change_logs import ChangeLog, unique_key
from headrace_assets.models.graph import Graph, Model
from headrace_assets.publish.parquet_files import storable
from headrace_resources.config.base import suggestion
from headrace_resources.config.exports import Export
from headrace_resources.errors import UsageError
from headrace_resources.warehouse import Warehouse


def exported_model(export: Export, graph: Graph) -> Model:
    models = {model.name: model for model in graph.tables}
    if not (model := models.get(export.model)):
        raise UsageError(f"there is no model '{export.model}'; {suggestion(export.model, list(models))}")
    if model.materialized != "exact":
        raise UsageError(f"{model.label} keeps no change log; start it with exact(...), or export another")
    return model


@dataclass(frozen=True)
class Selection:
    export: Export
    model: Model
    key: list[str]
    columns: list[str]
    # The model's columns that say whose row it is, exported or not.
    people: list[str]
    # The warehouse's type for each column that is read.
    types: dict[str, str]

    @classmethod
    def of(
        cls, export: Export, model: Model, warehouse: Warehouse, key: Sequence[str], people: Collection[str]
    ) -> "Selection":
        types = warehouse.columns(model.layer, model.table)
        key, columns = list(key or export.key or unique_key(model)), export.columns or list(types)
        if not key:
            raise UsageError(
                f"{model.label} declares no `unique_key`; give the export a `key`, which tells its rows apart"
            )
        for name in [*key, *columns]:
            if name not in types:
                raise UsageError(f"{model.label} has no column '{name}'; {suggestion(name, list(types))}")
        people = [name for name in types if name in people]
        read = [*key, *columns, *people]
        if people and "country" in types:
            read.append("country")
        return cls(export, model, key, columns, people, {name: types[name] for name in read})

    @property
    def sent(self) -> list[str]:
        """The columns that go to the destination, which always include the key."""
        return [name for name in self.key if name not in self.columns] + self.columns

    def _listed(self, warehouse: Warehouse, names: Collection[str]) -> str:
        if warehouse.kind == "duckdb":
            return storable({name: self.types[name] for name in names})
        return ", ".join(map(warehouse.quote, names))

    def save(self, warehouse: Warehouse, log: ChangeLog | None, rows: Path, touched: Path) -> None:
        """Writes the selected rows. With a log, only those of the changed keys, which go to `touched`."""
        source, conditions = warehouse.relation(self.model.layer, self.model.table), []
        if log and set(log.key) <= set(self.key):
            source = log.current_rows
        elif log:  # A row that has not changed may share the export's key with one that has.
            conditions.append(log.has_changed(self.key))
        if self.export.where:
            conditions.append(f"(\n{self.export.where}\n)")
        listed, where = self._listed(warehouse, self.types), " and ".join(conditions) or "true"
        warehouse.save(
            f"select {listed} from {source} as {warehouse.quote(self.model.name)} where {where}", rows
        )
        if log:
            warehouse.save(
                f"select distinct {self._listed(warehouse, self.key)} from {log.rows} as logged", touched
            )
