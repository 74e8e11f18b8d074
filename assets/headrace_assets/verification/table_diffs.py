"""Counts how one table differs between two copies of the warehouse, in SQL that both warehouses take."""

import re
from dataclasses import dataclass, field
from typing import Any

from headrace_resources.warehouse.copies import WarehouseCopies

_SUMMED_TYPE = re.compile(r"DECIMAL.*|(BIG)?NUMERIC|U?(TINY|SMALL|BIG|HUGE)INT|INTEGER|INT64")
# Numbers that name or order something, and whose sum means nothing.
_NOT_AN_AMOUNT = re.compile(r"_.*|(.*_)?(id|key|number|year|month|week|day)")
_AS_TEXT = {"duckdb": "coalesce(to_json({})::varchar, 'null')", "bigquery": "to_json_string({})"}
_WIDE_NUMBER = {"duckdb": "{}", "bigquery": "cast({} as bignumeric)"}
_ROWS_SHOWN = 5


@dataclass
class TableDiff:
    table: str
    # Empty if the table has no key, or one that repeats. A changed row is then one removed and one added.
    key: list[str]
    added: int = 0
    removed: int = 0
    changed: int = 0
    # For each column, the rows in which it changed. One that came or went changed wherever it is filled.
    columns: dict[str, int] = field(default_factory=dict)
    # The sums of money and count columns, before and after.
    totals: dict[str, dict[str, Any]] = field(default_factory=dict)
    # A few rows that differ, before and after.
    rows: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class _Side:
    relation: str | None
    types: dict[str, str]


class _Comparison:
    """A side on which the table is missing has no relation. Use it within a session of `copies.after`."""

    def __init__(self, copies: WarehouseCopies, before: _Side, after: _Side) -> None:
        self._warehouse, self._before, self._after = copies.after, before, after
        self._quote = copies.after.quote

    def _text(self, value: str) -> str:
        return _AS_TEXT[self._warehouse.kind].format(value)

    def _key_text(self, key: list[str]) -> str:
        return " || ',' || ".join(["''", *(self._text(f"_row.{self._quote(name)}") for name in key)])

    def _one(self, sql: str) -> tuple[Any, ...]:
        return self._warehouse.query(sql).rows[0]

    def is_key(self, key: list[str]) -> bool:
        return bool(key) and all(
            set(key) <= side.types.keys()
            and self._one(
                f"select count(*) = count(distinct {self._key_text(key)}) from {side.relation} as _row"
            )[0]
            for side in (self._before, self._after)
            if side.relation
        )

    def _differs(self, name: str) -> str:
        old, new = (
            f"{alias}.{self._quote(name)}" if name in side.types else None
            for alias, side in [("_old", self._before), ("_new", self._after)]
        )
        if not (old and new):
            return f"{old or new} is not null"
        if self._warehouse.kind == "duckdb" and self._before.types[name] == self._after.types[name]:
            return f"{old} is distinct from {new}"
        return f"{self._text(old)} != {self._text(new)}"

    def _joined(self, key: list[str]) -> str:
        """With no key, equal rows are paired off by their number among their like."""
        text = self._key_text(key or [name for name in self._before.types if name in self._after.types])
        copy = "1" if key else f"row_number() over (partition by {text})"
        old, new = (
            f"(select *, {text} as _key, {copy} as _copy from {side.relation} as _row)"
            for side in (self._before, self._after)
        )
        return f"{old} as _old full join {new} as _new on _old._key = _new._key and _old._copy = _new._copy"

    def count(self, diff: TableDiff, with_rows: bool) -> None:
        if not (self._before.relation and self._after.relation):
            [rows] = self._one(f"select count(*) from {self._before.relation or self._after.relation}")
            diff.added, diff.removed = (rows, 0) if self._after.relation else (0, rows)
            return
        tests = {name: self._differs(name) for name in self._after.types | self._before.types}
        changed = " or ".join(f"({test})" for test in tests.values())
        paired = "_old._key is not null and _new._key is not null"
        conditions = ["_old._key is null", "_new._key is null"]
        conditions += [f"{paired} and ({test})" for test in [changed, *tests.values()]]
        counts = ", ".join(f"count(case when {condition} then 1 end)" for condition in conditions)
        joined = self._joined(diff.key)
        diff.added, diff.removed, diff.changed, *by_column = self._one(f"select {counts} from {joined}")
        diff.columns = {
            name: rows
            for name, rows in zip(tests, by_column, strict=True)
            if rows or self._before.types.get(name) != self._after.types.get(name)
        }
        if with_rows:
            diff.rows = self._some_rows(f"{joined} where not ({paired}) or {changed}")

    def _some_rows(self, differing: str) -> list[dict[str, Any]]:
        old, new = list(self._before.types), list(self._after.types)
        cells = [f"_old.{self._quote(name)}" for name in [*old, "_key"]]
        cells += [f"_new.{self._quote(name)}" for name in [*new, "_key"]]
        listed = ", ".join(f"{cell} as cell_{place}" for place, cell in enumerate(cells))
        order = "coalesce(_old._key, _new._key)"
        found = self._warehouse.query(
            f"select {listed} from {differing} order by {order} limit {_ROWS_SHOWN}"
        )
        return [
            {
                "before": dict(zip(old, row, strict=False)) if row[len(old)] else None,
                "after": dict(zip(new, row[len(old) + 1 :], strict=False)) if row[-1] else None,
            }
            for row in found.rows
        ]

    def totals(self, key: list[str]) -> dict[str, dict[str, Any]]:
        totals: dict[str, dict[str, Any]] = {}
        for when, side in ("before", self._before), ("after", self._after):
            names = [
                name
                for name, kind in side.types.items()
                if _SUMMED_TYPE.fullmatch(kind)
                and not _NOT_AN_AMOUNT.fullmatch(name.lower())
                and name not in key
            ]
            sums = (f"sum({_WIDE_NUMBER[self._warehouse.kind].format(self._quote(name))})" for name in names)
            found = self._one(f"select {', '.join(sums)} from {side.relation}") if names else ()
            for name, total in zip(names, found, strict=True):
                totals.setdefault(name, {"before": None, "after": None})[when] = total
        return totals


def table_diff(
    copies: WarehouseCopies,
    table: tuple[str, str],
    key: list[str],
    types_before: dict[str, str],
    *,
    with_rows: bool,
) -> TableDiff | None:
    """None if the table is equal in both. `types_before` is empty if `before` does not have it."""
    with copies.after.session():
        before = _Side(copies.earlier(*table) if types_before else None, types_before)
        after = _Side(None, {})
        if table in copies.after.tables():
            after = _Side(copies.after.relation(*table), copies.after.columns(*table))
        comparison = _Comparison(copies, before, after)
        diff = TableDiff(".".join(table), key if comparison.is_key(key) else [])
        comparison.count(diff, with_rows)
        if not (diff.added or diff.removed or diff.changed or diff.columns):
            return None
        diff.totals = comparison.totals(diff.key)
        return diff
