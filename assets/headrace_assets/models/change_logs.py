"""Reads an exact model's change log, in SQL that both warehouses take."""

from collections.abc import Iterable
from dataclasses import dataclass

from headrace_assets.models.graph import Model
from headrace_assets.models.progress import Progress
from headrace_assets.raw.bookkeeping import Build
from headrace_resources.warehouse import Warehouse

# A table's generation and version.
Position = tuple[str, int]
# Several columns as one value, which is equal also where a part is null. BigQuery joins only by equality.
_AS_ONE_VALUE = {"duckdb": "row({})::varchar", "bigquery": "to_json_string(struct({}))"}


def tested_positions(progress: Progress) -> list[tuple[Model, Position]]:
    """The exact models that have passed today's tests as they stand."""
    checked = progress.checked_positions()
    return [
        (model, checked[model.log_name])
        for model in progress.graph.tables
        if model.materialized == "exact" and model.log_name in checked
        if checked[model.log_name] == progress.builds[model.log_name].position
    ]


def unique_key(model: Model) -> list[str]:
    """Empty if the model declares none. It may then even have equal rows."""
    declared = model.node["config"].get("unique_key")
    return [declared] if isinstance(declared, str) else list(declared or [])


@dataclass(frozen=True)
class ChangeLog:
    """What has changed in a model since a reader's position."""

    warehouse: Warehouse
    model: Model
    # The columns by which changes are logged. All rows with the same values in them are logged together.
    key: tuple[str, ...]
    after: int

    @classmethod
    def since(
        cls, warehouse: Warehouse, model: Model, seen: Position | None, now: Build
    ) -> "ChangeLog | None":
        """None if the log no longer reaches back that far."""
        if not (seen and now.key) or seen[0] != now.generation or seen[1] > now.version:
            return None
        log = cls(warehouse, model, now.key, seen[1])
        if seen == now.position:
            return log
        # Each version has rows, and the oldest are dropped first.
        [(oldest,)] = warehouse.query(f"select min(_version) from {log.rows} as logged").rows
        return log if oldest == seen[1] + 1 else None

    @property
    def rows(self) -> str:
        """The rows that went and those that came."""
        relation = self.warehouse.relation("raw", f"_changes_{self.model.log_name}")
        return f"(select * from {relation} where _version > {self.after})"

    def has_changed(self, columns: Iterable[str]) -> str:
        """A condition on a row of the table: some logged row has the same values in these columns."""
        value = _AS_ONE_VALUE[self.warehouse.kind].format(", ".join(map(self.warehouse.quote, columns)))
        return f"{value} in (select {value} from {self.rows} as logged)"

    @property
    def current_rows(self) -> str:
        """What the table now holds for the keys that changed."""
        key = ", ".join(map(self.warehouse.quote, self.key))
        if self.warehouse.kind == "bigquery":  # It cannot partition by a float or by JSON.
            key = _AS_ONE_VALUE["bigquery"].format(key)
        ranked = f"select *, max(_version) over (partition by {key}) as _newest from {self.rows} as logged"
        return f"(select * from ({ranked}) as ranked where _version = _newest and _surplus > 0)"
