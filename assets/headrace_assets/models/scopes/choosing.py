"""Finds a select's provable scopes, and picks the one under which an update recomputes least."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from headrace_assets.models.scopes import keys
from headrace_assets.models.scopes.reach import Visit
from headrace_assets.models.scopes.selects import Select, known_type, qualified, require_plain, shown
from headrace_assets.models.scopes.tracing import Tracer, outputs
from headrace_assets.models.scopes.unproven import NotAKey, Unproven

# For each of these scopes, given as SQL: how many of the model's rows share a row's key.
RowsPerKey = Callable[[list[list[str]]], list[float]]
_MOST_COLUMNS = 3
# Values of these types cannot be compared on every warehouse, or can be equal and yet not the same.
_NO_KEYS = (
    *exp.DataType.FLOAT_TYPES,
    *exp.DataType.NESTED_TYPES,
    *(exp.DType.JSON, exp.DType.INTERVAL, exp.DType.GEOGRAPHY, exp.DType.GEOMETRY, exp.DType.UNKNOWN),
)


@dataclass(frozen=True)
class Proof:
    # Columns of the result or expressions on them: as people read them, and as SQL.
    scope: list[str]
    sql: list[str]
    visits: list[Visit]

    @property
    def look_ups(self) -> int:
        return sum(bool(link.parent) for visit in self.visits for link in visit.links)


class Prover:
    """`columns` are those of the model's table. It raises `Unproven` if no scope at all could hold."""

    def __init__(self, select: Select, columns: Mapping[str, str]) -> None:
        require_plain(tree := qualified(select), select)
        self._tracer, self._dialect = Tracer(tree, select), select.dialect
        in_select = {name.lower(): name for name in outputs(tree)}
        self._keys: dict[str, exp.Expr] = {
            column: exp.column(in_select[column.lower()], quoted=True)
            for column, kind in columns.items()
            if column.lower() in in_select and not known_type(kind, select.dialect).is_type(*_NO_KEYS)
        }
        # A window may be partitioned by a key that the result does not hold, such as the month of its day.
        names = {key.name for key in self._keys.values()}
        for window in tree.find_all(exp.Window):
            for part in keys.without_aliases(dict(enumerate(window.args.get("partition_by") or []))).values():
                used = {column.name for column in part.find_all(exp.Column)}
                is_computed = not isinstance(part, exp.Column) and keys.is_row_wise(part, select.dialect)
                is_computed = is_computed and not keys.can_fail(part, select.dialect)
                if is_computed and set() < used <= names and not part.is_type(*exp.DataType.FLOAT_TYPES):
                    self._keys[shown(part, select.dialect).strip("`")] = part

    def prove(self, scope: list[str]) -> Proof:
        for column in scope:
            if column not in self._keys:
                raise NotAKey(f"`{column}` is not a column of its result that can be a key")
        parts = [self._keys[column] for column in scope]
        return Proof(scope, [keys.as_sql(part, self._dialect) for part in parts], self._tracer.prove(parts))

    def _single_columns(self) -> list[Proof]:
        proofs, failures = [], list[Unproven]()
        for column in self._keys:
            try:
                proofs.append(self.prove([column]))
            except Unproven as failure:
                failures.append(failure)
        if not proofs:
            telling = [failure for failure in failures if not isinstance(failure, NotAKey)] or failures
            reasons = Counter(map(str, telling)) or Counter(
                ["none of its columns has a type that can be a key"]
            )
            raise Unproven(reasons.most_common(1)[0][0])
        return proofs

    def best(self, rows_per_key: RowsPerKey) -> Proof:
        """Starts from the best single column, and adds another for as long as that halves a key's rows."""
        singles = self._single_columns()
        best, size = _cheapest(singles, rows_per_key)
        while size >= 2 and len(best.scope) < _MOST_COLUMNS:
            wider = []
            for column in (single.scope[0] for single in singles if single.scope[0] not in best.scope):
                with suppress(Unproven):
                    wider.append(self.prove([*best.scope, column]))
            if not wider or (found := _cheapest(wider, rows_per_key))[1] > size / 2:
                break
            best, size = found
        return best


def _cheapest(proofs: list[Proof], rows_per_key: RowsPerKey) -> tuple[Proof, float]:
    """Among keys of about one size it prefers an id, which seldom changes, and then the fewest look-ups."""

    def cost(found: tuple[Proof, float]) -> tuple[int, bool, int]:
        proof, size = found
        is_id = proof.scope[-1].lower().endswith(("id", "key"))
        return round(math.log2(max(size, 1))), not is_id, proof.look_ups

    return min(zip(proofs, rows_per_key([proof.sql for proof in proofs]), strict=True), key=cost)
