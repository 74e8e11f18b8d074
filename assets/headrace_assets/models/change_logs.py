"""Reads an exact model's change log, in SQL that both warehouses take."""

from dataclasses import dataclass

from headrace_assets.models.graph import Model
from headrace_assets.models.progress import Progress
from headrace_resources.warehouse import Warehouse

# A table's generation and version.
Position = tuple[str, int]


def tested_positions(progress: Progress) -> dict[str, Position]:
    """By table: the exact models that have passed today's tests as they stand."""
    checked = progress.checked_positions()
    return {table: found for table, found in checked.items() if found == progress.builds[table].position}


def _listed(names: str | list[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def unique_key(model: Model) -> list[str]:
    return _listed(model.node["config"].get("unique_key"))


def logged_key(model: Model) -> list[str]:
    """When any row of one such key changes, the log gets all of that key's rows, old and new."""
    spec = model.node["config"]["meta"]["exact"]
    return list(dict.fromkeys(([] if spec.get("deterministic") else spec["scope"]) + unique_key(model)))


@dataclass(frozen=True)
class Log:
    """What has changed in a model since a reader's position."""

    warehouse: Warehouse
    model: Model
    after: int

    @classmethod
    def since(cls, warehouse: Warehouse, model: Model, seen: Position | None, now: Position) -> "Log | None":
        """None if the log no longer reaches back that far."""
        if not seen or seen[0] != now[0] or seen[1] > now[1]:
            return None
        log = cls(warehouse, model, seen[1])
        # Each version has rows, and the oldest go first.
        first = f"select min(_version) from {log.rows} as logged"
        return log if seen == now or warehouse.query(first).rows == [(seen[1] + 1,)] else None

    @property
    def rows(self) -> str:
        """Those that went and those that came."""
        relation = self.warehouse.relation("raw", f"_changes_{self.model.table}")
        return f"(select * from {relation} where _version > {self.after})"

    @property
    def current_rows(self) -> str:
        """What the table now holds for the keys that changed."""
        key = ", ".join(map(self.warehouse.quote, logged_key(self.model)))
        ranked = f"select *, max(_version) over (partition by {key}) as _newest from {self.rows} as logged"
        return f"(select * from ({ranked}) as ranked where _version = _newest and _surplus > 0)"
