"""What follows the models' step while their logs are whole: publishing, and the offer to the exports."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from headrace_assets.exports.offers import is_warehouse_replaced, offer
from headrace_assets.exports.records import needed_positions
from headrace_assets.models.change_logs import Position, tested_positions
from headrace_assets.models.progress import Progress
from headrace_assets.publish.publishing import Publisher
from headrace_resources.config.exports import Export
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Ledger
from headrace_resources.warehouse import Warehouse


def held_logs(progress: Progress, exports: Mapping[str, Export], ledger: Ledger) -> dict[str, Position]:
    """By log name: the oldest position from which an export will read."""
    tables = {model.name: model.log_name for model in progress.graph.tables}
    held: dict[str, Position] = {}
    for model, position in needed_positions(exports, ledger):
        table = tables.get(model, "")
        if table in progress.builds and progress.builds[table].generation == position[0]:
            held[table] = min(position, held.get(table, position))
    return held


@dataclass
class Handover:
    publisher: Publisher | None
    exports: Mapping[str, Export]
    ledger: Ledger
    warehouse: Warehouse
    problems: list[HeadraceError] = field(default_factory=list)

    def __call__(self, progress: Progress, built: Collection[str]) -> dict[str, Position]:
        """Gets the ids of the models just built. Returns the log positions that exports still need."""
        tested = {model.name: position for model, position in tested_positions(progress)}
        offer(self.ledger, self.warehouse, progress.marks, tested, is_read=bool(self.exports))
        if self.publisher:
            self.problems += self.publisher.publish(progress, built)
        return held_logs(progress, self.exports, self.ledger)

    def is_due(self, progress: Progress) -> bool:
        """Whether there is work although no model is behind, as after an upgrade or a restore."""
        if is_warehouse_replaced(self.ledger, progress.marks):
            return True
        return bool(self.publisher and self.publisher.is_due(progress))

    def require_success(self, failed_models: list[str]) -> None:
        """Once this returns, readers see the update."""
        if self.publisher:
            self.publisher.wait_until_shown()
        if problems := [*failed_models, *map(str, self.problems)]:
            quoted = (problem.values for problem in self.problems if problem.values)
            raise HeadraceError("\n".join(problems), values="\n".join(quoted))
