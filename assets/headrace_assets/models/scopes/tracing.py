"""Proves a scope, by following its key from a select's result down to each table.

At each step the claim is the same: the rows that have a wanted key depend only on the rows that the returned
visits stand for. A shape that is not handled here is unproven.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from sqlglot import exp

from headrace_assets.models.scopes import keys
from headrace_assets.models.scopes.functions import Kind, kind_of
from headrace_assets.models.scopes.joins import Joins, joined_by
from headrace_assets.models.scopes.keys import Key
from headrace_assets.models.scopes.reach import Demand, Link, Origin, Reach, Visit
from headrace_assets.models.scopes.selects import Select, shown, visible_cte
from headrace_assets.models.scopes.unproven import NotAKey, Unproven

# These bound the time of a proof, and the statements of a patch.
_MOST_STEPS, _MOST_VISITS = 3000, 60
_SETS_OF_GROUPS = (exp.Rollup, exp.Cube, exp.GroupingSets)
_TOO_LONG = "it has too many joins to follow; split it into two models"


def _column(name: str) -> exp.Expr:
    return exp.column(name, quoted=True)


def outputs(query: exp.Expr) -> dict[str, exp.Expr]:
    """A select's columns by name, but for a name that it has twice."""
    selects = query.selects if isinstance(query, exp.Query) else []
    uses = Counter(part.alias_or_name for part in selects)
    return {part.alias_or_name: part for part in selects if uses[part.alias_or_name] == 1}


def _partition_of(window: exp.Expr, select: exp.Select) -> list[exp.Expr]:
    named = {definition.name: definition for definition in select.args.get("windows") or []}
    while not window.args.get("partition_by") and window.alias in named:
        window = named.pop(window.alias)
    return list(window.args.get("partition_by") or [])


class Tracer:
    def __init__(self, tree: exp.Expr, select: Select) -> None:
        self._tree, self._tables, self._dialect = tree, select.tables, select.dialect
        self._visits: dict[tuple[str, tuple[Link, ...]], Visit] = {}
        self._has_logs: dict[int, bool] = {}
        self._steps = 0

    def prove(self, scope: list[exp.Expr]) -> list[Visit]:
        """`scope` has expressions on the columns of the result."""
        self._steps = 0
        key = dict(enumerate(scope))
        reach = self._query(self._tree, key, Demand((Origin(None, key),), excludes_null=False), "")
        if len(visits := reach.visits()) > _MOST_VISITS:
            raise Unproven(_TOO_LONG)
        return visits

    def _shown(self, node: exp.Expr) -> str:
        return shown(node, self._dialect)

    def _reads_a_log(self, node: exp.Expr) -> bool:
        """Seeds and made-up rows may be read whole, since no patch is made when they have changed."""
        if id(node) not in self._has_logs:
            parts = node.walk(prune=lambda part: isinstance(part, exp.With))
            self._has_logs[id(node)] = any(
                self._is_logged(part) for part in parts if isinstance(part, exp.Table)
            )
        return self._has_logs[id(node)]

    def _is_logged(self, table: exp.Table) -> bool:
        if cte := visible_cte(table):
            return self._reads_a_log(cte.this)
        return table.name in self._tables and self._tables[table.name].is_logged

    def _whole(self, node: exp.Expr, why: str) -> Reach:
        if self._reads_a_log(node):
            raise Unproven(why)
        return Reach()

    def _source(self, node: exp.Expr, key: Key, demand: Demand, why: str) -> Reach:
        """A table, CTE or subquery after `from` or `join`."""
        if not keys.has_columns(key):
            return self._whole(node, why)
        if node.args.get("joins") or (isinstance(node, exp.Table) and node.alias_column_names):
            return self._whole(node, "it has a join in brackets, or renames a table's columns in its alias")
        try:
            if isinstance(node, exp.Subquery):
                return self._query(node, key, demand, why)
            if isinstance(node, exp.Table) and (cte := visible_cte(node)):
                return self._query(cte.this, key, demand, why)
            if isinstance(node, exp.Table) and node.name in self._tables:
                return self._table(node.name, key, demand)
            raise Unproven(f"it has a subquery inside {self._shown(node)}; move that into a CTE")
        except Unproven:
            if self._reads_a_log(node):
                raise
            return Reach()

    def _table(self, name: str, key: Key, demand: Demand) -> Reach:
        columns = {column.lower() for column in self._tables[name].columns()}

        def stored(key: Key) -> Key:
            return {
                place: part
                for place, part in key.items()
                if all(column.name.lower() in columns for column in part.find_all(exp.Column))
                and not keys.can_fail(part, self._dialect)
            }

        links = []
        for origin in demand.origins:
            shared = {place: part for place, part in stored(key).items() if place in origin.key}
            if not keys.has_columns(shared) or (not origin.visit and len(shared) < len(origin.key)):
                raise NotAKey(f"the key cannot be worked out from the rows of {self._tables[name].label}")
            own, theirs = (
                tuple(keys.as_sql(side[place], self._dialect) for place in sorted(shared))
                for side in (key, origin.key)
            )
            links.append(Link(origin.visit, own, theirs if origin.visit else ()))
        found = name, tuple(dict.fromkeys(links))
        visit = self._visits.setdefault(found, Visit(*found))

        def origins(wanted: Key) -> tuple[Origin, ...]:
            return (Origin(visit, stored(wanted)),) if keys.has_columns(stored(wanted)) else ()

        return Reach((visit,), origins)

    def _query(self, node: exp.Expr, key: Key, demand: Demand, why: str) -> Reach:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Unproven(_TOO_LONG)
        if not keys.has_columns(key):
            return self._whole(node, why)
        if node.args.get("limit") or node.args.get("offset"):
            return self._whole(node, "it has a `limit`, so any row can push another out")
        if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Query):
            return self._query(node.this, key, demand, why)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, key, demand, why)
        if (
            isinstance(node, exp.Select)
            and node.args.get("from_")
            and not (node.is_star or node.args.get("kind"))
        ):
            return self._select(node, key, demand, why)
        return self._whole(node, f"Headrace cannot follow the columns of {self._shown(node)}")

    def _branch_columns(self, node: exp.SetOperation, *, exactly: bool) -> Mapping[exp.Expr, exp.Expr]:
        """Each column of the first branch, with that of the second, if their values need no cast."""
        left, right = outputs(node.left), outputs(node.right)
        if node.args.get("by_name"):
            names = {name: name for name in left.keys() & right.keys()}
        else:
            names = dict(zip(node.left.named_selects, node.right.named_selects, strict=False))
        return {
            _column(one): _column(other)
            for one, other in names.items()
            if one in left and other in right and keys.are_alike(left[one], right[other], exactly=exactly)
        }

    def _set_operation(self, node: exp.SetOperation, key: Key, demand: Demand, why: str) -> Reach:
        def in_branches(key: Key) -> tuple[Key, Key]:
            is_plain = all(isinstance(part, exp.Column) for part in key.values())
            second = keys.translated(key, self._branch_columns(node, exactly=not is_plain))
            return {place: key[place] for place in second}, second

        first, second = in_branches(key)
        if not keys.has_columns(second):
            raise NotAKey(f"the key has another type in each branch of a `{node.key}`; cast it to one type")
        constant = f"a branch of its `{node.key}` has a constant for the key"
        left, right = (
            self._query(node.left, first, demand, constant),
            self._query(node.right, second, demand, constant),
        )

        def origins(wanted: Key) -> tuple[Origin, ...]:
            found = [
                side.origins(part) if part else ()
                for side, part in zip((left, right), in_branches(wanted), strict=True)
            ]
            return (*found[0], *found[1]) if all(found) else ()

        return Reach((left, right), origins)

    def _on_sources(self, node: exp.Select, key: Key) -> Key:
        """The parts of a key on the select's columns that each row of its sources has by itself."""
        columns = {_column(name): keys.bare(part) for name, part in outputs(node).items()}
        found = {
            place: part
            for place, part in keys.translated(key, columns).items()
            if keys.is_row_wise(part, self._dialect)
        }
        if (group := node.args.get("group")) and not group.args.get("all"):
            plain = [part for part in group.expressions if not isinstance(part, _SETS_OF_GROUPS)]
            return keys.following_from(found, plain)
        return found

    def _kept_apart(self, node: exp.Select, key: Key) -> Key:
        """The parts of the key that no window or `distinct on` crosses."""
        crossings = [
            (_partition_of(part, node), part)
            for part in keys.own_nodes(node)
            if isinstance(part, exp.Window) and part.arg_key != "windows"
        ]
        if (distinct := node.args.get("distinct")) and (on := distinct.args.get("on")):
            named = {_column(name): part for name, part in outputs(node).items()}
            listed = on.expressions if isinstance(on, exp.Tuple) else [on]
            crossings.append(([named.get(part, part) for part in listed], distinct))
        for partition, part in crossings:
            if not keys.has_columns(key := keys.following_from(key, partition)):
                span = "rows of different keys" if partition else "all rows"
                raise Unproven(f"{self._shown(part)} spans {span}")
        return key

    def _no_key(self, node: exp.Select) -> Unproven:
        group = node.args.get("group")
        if group and (sets := group.find(*_SETS_OF_GROUPS)):
            return Unproven(f"{self._shown(sets)} adds up rows of different keys")
        for part in keys.own_nodes(node):
            is_aggregate = isinstance(part, exp.Func) and kind_of(part, self._dialect) is Kind.AGGREGATE
            if is_aggregate and not group and not part.find_ancestor(exp.Window):
                return Unproven(f"{self._shown(part)} aggregates all rows, with no `group by`")
        return NotAKey("no column of its result is a key that the inputs' rows have; select the key too")

    def _select(self, node: exp.Select, key: Key, demand: Demand, why: str) -> Reach:
        if not keys.has_columns(key := self._on_sources(node, key)):
            raise self._no_key(node)
        rows = self._rows(
            node, self._kept_apart(node, key), demand, "the key comes from a list that is unnested"
        )
        return Reach(
            (rows,), lambda wanted: rows.origins(own) if (own := self._on_sources(node, wanted)) else ()
        )

    def _rows(self, node: exp.Select, key: Key, demand: Demand, why: str) -> Reach:
        """The reach of a select's `from` and of the subqueries in its other clauses."""
        joins = Joins(node, self._source, self._dialect)
        rows = joins.follow(key, demand, why)
        inner = [
            self._subquery(part, joins, key, demand, rows)
            for part in keys.own_nodes(node)
            if isinstance(part, exp.Query) and not any(part is source for source in joins.sources)
        ]
        return Reach((rows, *inner), rows.origins)

    def _subquery(self, node: exp.Expr, outer: Joins, key: Key, demand: Demand, rows: Reach) -> Reach:
        """`x in (select ...)` and a subquery that is tied to the outer row by `=` are joins."""
        if not self._reads_a_log(node):
            return Reach()
        inner, test, why = node.unnest(), node.parent, f"it reads the subquery {self._shown(node)}"
        if isinstance(test, exp.In) and any(
            test is part for part in keys.conjuncts(outer.select.args.get("where"))
        ):
            tested = keys.bare(test.this)
            if len(listed := outputs(inner)) == 1 and keys.is_row_wise(tested, self._dialect):
                [(name, value)] = listed.items()
                (column := _column(name)).type = value.type
                if keys.can_be_compared(tested, column):
                    with suppress(Unproven):
                        pairs = [(tested, column, True)]
                        return joined_by(
                            pairs, key, demand, rows, lambda *given: self._query(node, *given), why
                        )
        is_in_join = isinstance(node.find_ancestor(exp.Join, exp.Select), exp.Join)
        if is_in_join or not (isinstance(inner, exp.Select) and inner.args.get("from_")):
            raise Unproven(f"{why} whole")
        if isinstance(test, exp.In) and isinstance(test.parent, exp.Not):
            raise Unproven(
                "it has a `not in (select ...)`, in which one null changes every row; use `not exists`"
            )
        own = Joins(inner, self._source, self._dialect).aliases()
        visible = [alias for alias in outer.aliases() if alias not in own]
        pairs = keys.equalities(keys.conjuncts(inner.args.get("where")), visible, own, self._dialect)
        return joined_by(pairs, key, demand, rows, lambda *given: self._rows(inner, *given), why)
