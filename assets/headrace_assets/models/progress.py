"""Which models are behind. Marks in the warehouse say what each model last built and passed its tests on."""

from headrace_assets.models.graph import Graph, Model
from headrace_assets.raw import bookkeeping
from headrace_resources.digests import digest
from headrace_resources.warehouse import Warehouse


class Progress:
    """It tells only whether anything about a model has moved. The materialization plans what to redo."""

    def __init__(self, warehouse: Warehouse, graph: Graph, shared_fingerprint: str) -> None:
        self.graph, self._shared = graph, shared_fingerprint
        with warehouse.session():
            self.tables = warehouse.tables()
            self.builds = bookkeeping.builds(warehouse)
            self.marks = bookkeeping.marks(warehouse)

    def _positions(self, names: list[str]) -> str:
        return digest([build and build.position for build in map(self.builds.get, sorted(names))])

    def loads(self, model: Model) -> str:
        return self._positions([f"raw_{source}" for source in model.sources if source])

    def due_mark(self, model: Model) -> str:
        # A plain dbt command may move an input with no load.
        inputs = self._positions([self.graph.models[id].table for id in [model.id, *model.parents]])
        return f"{self.loads(model)}:{digest(self._shared, model.code, inputs)}"

    def has_new_data(self, model: Model) -> bool:
        return not self.marks.get(f"done:{model.id}", "").startswith(self.loads(model))

    def _is_current(self, model: Model) -> bool:
        exists = model.materialized == "ephemeral" or (model.layer, model.table) in self.tables
        return exists and self.marks.get(f"done:{model.id}") == self.due_mark(model)

    def behind(self) -> set[str]:
        models = self.graph.models.values()
        return self.graph.with_descendants(model.id for model in models if not self._is_current(model))

    def to_build(self) -> set[str]:
        """Also what reads a table of the user's own, whose changes nothing records."""
        return self.behind() | {id for id, model in self.graph.models.items() if None in model.sources}

    def last_checked(self, model: Model) -> tuple[str, int] | None:
        """The generation and version at which it last passed any tests, if that generation still stands."""
        _, *position = self.marks.get(f"checked:{model.table}", "").split(":")
        build = self.builds.get(model.table)
        return (position[0], int(position[1])) if build and position[:-1] == [build.generation] else None

    def checked_positions(self) -> dict[str, tuple[str, int]]:
        """Of the tables that passed today's tests whole."""
        return {
            model.table: position
            for model in self.graph.tables
            if (position := self.last_checked(model))
            and self.marks[f"checked:{model.table}"].startswith(digest(self._shared, model.code))
        }

    def checked_mark(self, model: Model) -> str:
        generation, version = self.builds[model.table].position
        return f"{digest(self._shared, model.code)}:{generation}:{version}"
