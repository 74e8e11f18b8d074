"""Drops the tables of models that are gone. A mark `owns:<schema>.<table>` names each that was built."""

from collections.abc import Iterable

from headrace_assets.models.graph import Model
from headrace_assets.models.progress import Progress
from headrace_assets.raw import bookkeeping
from headrace_resources.errors import UsageError
from headrace_resources.notices import notify
from headrace_resources.warehouse import Warehouse

OWNS = "owns:"
# An exact model's change log and day index.
_KEPT_BESIDE = ("_changes_", "_days_")
Tables = set[tuple[str, str]]


def owning(models: Iterable[Model]) -> dict[str, str]:
    """A snapshot's history cannot be built again, so it is the user's."""
    return {OWNS + model.label: "" if model.materialized == "snapshot" else "yes" for model in models}


def _owned(progress: Progress) -> Tables:
    marks = progress.marks
    if any(name.startswith(OWNS) for name in marks):
        return {table for table in progress.tables if marks.get(OWNS + ".".join(table))}
    # A warehouse from before these marks has only the names of what was built.
    names = {name.rpartition(".")[2] for name in marks if name.startswith(("done:model.", "done:seed."))}
    names |= {name.removeprefix("checked:") for name in marks if name.startswith("checked:")}
    current = {(model.layer, model.table) for model in progress.graph.tables}
    found = [table for table in progress.tables if table[1] in names and table[0] != "raw"]
    return {table for table in found if table in current or [name for _, name in found].count(table[1]) == 1}


def leftovers(progress: Progress) -> Tables:
    graph = progress.graph
    needed = {(model.layer, model.table) for model in graph.tables}
    # The user has taken such a table over, by declaring it a source.
    declared = {(node["schema"], node["identifier"]) for node in graph.source_nodes.values()}
    exact = [model.table for model in graph.tables if model.materialized == "exact"]
    logged = {kind + table for table in exact for kind in _KEPT_BESIDE}
    return {
        (schema, name)
        for schema, name in _owned(progress) - needed
        if not any(name == table and f"_{place}".endswith(f"_{schema}") for place, table in declared)
    } | {
        (schema, name)
        for schema, name in progress.tables
        if schema == "raw" and name.startswith(_KEPT_BESIDE) and not name.startswith("_changes_raw_")
        if name not in logged
    }


def drop_leftovers(warehouse: Warehouse, progress: Progress) -> None:
    if tables := leftovers(progress):
        labels = sorted(".".join(table) for table in tables if table[0] != "raw")
        warehouse.drop_tables(tables)
        # Whoever makes a table of that name later keeps it.
        warehouse.execute(bookkeeping.setting_marks(warehouse, {OWNS + label: "" for label in labels}))
        if labels:
            notify(f"Dropped {', '.join(labels)}, which no model builds any more.")


def require_own_tables(progress: Progress, chosen: set[str]) -> None:
    """A built-in model that is new must not replace a table that the user made under its name."""
    for model in progress.graph.tables:
        is_new = model.id in chosen and model.is_built_in
        was_built = model.table in progress.builds or f"done:{model.id}" in progress.marks
        is_known = was_built or progress.marks.get(OWNS + model.label)
        if is_new and not is_known and (model.layer, model.table) in progress.tables:
            raise UsageError(
                f"{model.label} exists, and Headrace did not build it; rename or drop it, "
                "or turn that mart or source off in headrace.yaml"
            )
