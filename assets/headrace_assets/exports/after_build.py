"""What follows the models' step while their logs are whole: publishing, and telling the exports."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from headrace_assets.exports.records import needed_positions, offer
from headrace_assets.models.change_logs import Position, tested_positions
from headrace_assets.models.progress import Progress
from headrace_assets.publish.publishing import Publisher
from headrace_resources.config.exports import Export
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Ledger


def held_logs(progress: Progress, exports: Mapping[str, Export], ledger: Ledger) -> dict[str, Position]:
    """By table: the oldest position from which an export will read."""
    tables, held = {model.name: model.table for model in progress.graph.tables}, dict[str, Position]()
    for model, position in needed_positions(exports, ledger):
        build = progress.builds.get(table := tables.get(model, ""))
        if build and build.generation == position[0]:
            held[table] = min(position, held.get(table, position))
    return held


@dataclass
class Handover:
    publisher: Publisher | None
    exports: Mapping[str, Export]
    ledger: Ledger
    problems: list[str] = field(default_factory=list)

    def __call__(self, progress: Progress, built: Collection[str]) -> dict[str, Position]:
        tested = tested_positions(progress)
        offer(
            self.ledger,
            {model.name: tested[model.table] for model in progress.graph.tables if model.table in tested},
        )
        if self.publisher:
            self.problems += self.publisher.publish(progress, built)
        return held_logs(progress, self.exports, self.ledger)

    def is_due(self, progress: Progress) -> bool:
        """Although no model is behind: after an upgrade, or if the published files were deleted."""
        return bool(self.publisher and self.publisher.is_due(progress))

    def require_success(self, failed_models: list[str]) -> None:
        """Once it returns, readers see the update."""
        if self.publisher:
            self.publisher.wait_until_shown()
        if problems := failed_models + self.problems:
            raise HeadraceError("\n".join(problems))
