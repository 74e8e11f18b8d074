"""Follows the clock through the models of a rebuild, so that `verify` can leave out what depends on it."""

from headrace_assets.models.outcome import Transformed
from headrace_assets.models.scopes.clock import EVERY_COLUMN, clock_columns
from headrace_assets.models.scopes.planning import inputs_of
from headrace_assets.models.scopes.selects import read_select
from headrace_assets.models.scopes.unproven import Unproven
from headrace_resources.warehouse import Warehouse


def columns_on_the_clock(outcome: Transformed, warehouse: Warehouse) -> dict[str, list[str]]:
    """By model. It has all of a model's columns if the clock decides which rows there are."""
    graph, found = outcome.graph, dict[str, set[str]]()
    built = {built.model.id: built for built in outcome.built}
    for model in graph.tables:
        if model.id in built and (sql := built[model.id].result.sql) and not model.is_built_in:
            try:
                select = read_select(sql, inputs_of(model, graph, warehouse), warehouse.kind)
                found[model.id] = clock_columns(select, found)
            except Unproven:
                is_below = any(found.get(id) for id in graph.with_ancestors(model.parents))
                found[model.id] = {EVERY_COLUMN} if is_below else set()
    return {
        id: [column for column in built[id].columns if names & {column.lower(), EVERY_COLUMN}]
        for id, names in found.items()
    }
