"""Takes the rows that an export selects out of the warehouse: all, or those of the keys that changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace_assets.models.change_logs import Log, logged_key, unique_key
from headrace_assets.models.graph import Graph, Model
from headrace_assets.publish.parquet_files import storable
from headrace_resources.config.base import suggestion
from headrace_resources.config.exports import Export
from headrace_resources.errors import HeadraceError, UsageError, without_values
from headrace_resources.warehouse import Warehouse

# Equal also where a part is null. BigQuery joins only by equality.
_AS_ONE_VALUE = {"duckdb": "row({})::varchar", "bigquery": "to_json_string(struct({}))"}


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
    # The warehouse's type for each of them all.
    types: dict[str, str]

    @classmethod
    def of(
        cls, export: Export, model: Model, warehouse: Warehouse, key: Sequence[str], people: Collection[str]
    ) -> "Selection":
        types = warehouse.columns(model.layer, model.table)
        key, columns = list(key or export.key or unique_key(model)), export.columns or list(types)
        for name in [*key, *columns]:
            if name not in types:
                raise UsageError(f"{model.label} has no column '{name}'; {suggestion(name, list(types))}")
        people = [name for name in types if name in people]
        return cls(
            export, model, key, columns, people, {name: types[name] for name in [*key, *columns, *people]}
        )

    @property
    def sent(self) -> list[str]:
        return [name for name in self.key if name not in self.columns] + self.columns

    def _listed(self, warehouse: Warehouse, names: Collection[str]) -> str:
        if warehouse.kind == "duckdb":
            return storable({name: self.types[name] for name in names})
        return ", ".join(map(warehouse.quote, names))

    def save(self, warehouse: Warehouse, log: Log | None, rows: Path, touched: Path) -> None:
        """With a log, `touched` gets the keys that may have changed."""
        quote, alias = warehouse.quote, warehouse.quote(self.model.name)
        source, tests = warehouse.relation(self.model.layer, self.model.table), []
        if log and set(logged_key(self.model)) <= set(self.key):
            source = log.current_rows
        elif log:  # A row that has not changed may share the export's key with one that has.
            key = _AS_ONE_VALUE[warehouse.kind].format(", ".join(map(quote, self.key)))
            tests.append(f"{key} in (select {key} from {log.rows} as logged)")
        tests += [f"(\n{self.export.where}\n)"] * bool(self.export.where)
        listed, where = self._listed(warehouse, self.types), " and ".join(tests) or "true"
        try:
            warehouse.save(f"select {listed} from {source} as {alias} where {where}", rows)
        except HeadraceError as error:
            raise HeadraceError(without_values(str(error).partition("\n\nLINE")[0])) from None
        if log:
            warehouse.save(
                f"select distinct {self._listed(warehouse, self.key)} from {log.rows} as logged", touched
            )
