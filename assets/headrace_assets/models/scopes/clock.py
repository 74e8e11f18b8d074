"""Finds the columns of a select that depend on the clock or on chance, which no rebuild would give again."""

from collections.abc import Collection, Mapping

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from headrace_assets.models.scopes.functions import Kind, kind_of
from headrace_assets.models.scopes.selects import Select, qualified

# Stands for all columns, where the clock decides which rows there are.
EVERY_COLUMN = "*"


def _names_of(query: exp.Expr) -> list[str]:
    return query.named_selects if isinstance(query, exp.Query) else []


def clock_columns(select: Select, of_inputs: Mapping[str, Collection[str]]) -> set[str]:
    """In lower case. `of_inputs` has those of the input tables, by id."""
    found: dict[int, set[str]] = {}

    def of_source(source: object) -> Collection[str]:
        if isinstance(source, Scope):
            return found.get(id(source.expression), ())
        table = select.tables.get(getattr(source, "name", ""))
        return of_inputs.get(table.id, ()) if table else ()

    def depends(node: exp.Expr, scope: Scope) -> bool:
        for part in node.walk():
            if isinstance(part, exp.Func) and kind_of(part, select.dialect) is Kind.CLOCK:
                return True
            if isinstance(part, exp.Column) and part.name.lower() in of_source(scope.sources.get(part.table)):
                return True
            if isinstance(part, exp.Query) and found.get(id(part)):
                return True
        return False

    tree = qualified(select)
    for scope in traverse_scope(tree):
        query = scope.expression
        if isinstance(query, exp.SetOperation):
            branches = [branch.unnest() for branch in (query.left, query.right)]
            names = {
                name.lower()
                for branch in branches
                for name, own in zip(query.named_selects, _names_of(branch), strict=False)
                if own.lower() in found.get(id(branch), ())
            }
            decides_rows = bool(names and (query.args.get("distinct") or query.args.get("by_name")))
            decides_rows |= any(EVERY_COLUMN in found.get(id(branch), ()) for branch in branches)
        elif isinstance(query, exp.Select):
            names = {part.alias_or_name.lower() for part in query.selects if depends(part, scope)}
            conditions = [join.args.get("on") for join in query.args.get("joins") or []]
            conditions += [query.args.get(name) for name in ("where", "group", "having", "qualify")]
            is_picky = (
                query.args.get("distinct")
                or query.args.get("limit")
                or (query.args.get("group") or query).args.get("all")
            )
            decides_rows = (
                any(condition and depends(condition, scope) for condition in conditions)
                or any(EVERY_COLUMN in of_source(source) for _, source in scope.selected_sources.values())
                or bool(names and is_picky)
            )
        else:
            names, decides_rows = set(), depends(query, scope)
        found[id(query)] = {EVERY_COLUMN} if decides_rows else names
    return found.get(id(tree.unnest()), set())
