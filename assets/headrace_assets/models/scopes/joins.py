"""Follows a key through the `from` clause of one select."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlglot import exp

from headrace_assets.models.scopes import keys
from headrace_assets.models.scopes.keys import Equality, Key
from headrace_assets.models.scopes.reach import Demand, Origin, Reach
from headrace_assets.models.scopes.selects import shown
from headrace_assets.models.scopes.unproven import NotAKey, Unproven

# Gives the reach of the rows with a key. With no key, it gives that of all rows, or raises `why`.
Follow = Callable[[Key, Demand, str], Reach]


def joined_by(
    pairs: list[Equality], key: Key, demand: Demand, near: Reach, follow: Follow, why: str
) -> Reach:
    """The reach of a far side, whose rows matter only where they equal the near side's wanted rows."""
    is_plain = all(isinstance(part, exp.Column) for part in key.values())
    alike = [pair for pair in pairs if keys.are_alike(*pair[:2], exactly=not is_plain)]
    same_key = keys.translated(key, {one: other for one, other, _ in alike})
    if key and same_key.keys() == key.keys():
        # The join is on the key itself, so the far side needs no look-up.
        excludes_null = demand.excludes_null or (is_plain and all(is_strict for *_, is_strict in alike))
        with suppress(Unproven):
            return follow(same_key, Demand(demand.origins, excludes_null), why)
    strict = [pair for pair in pairs if pair[2]]
    origins = near.origins({place: one for place, (one, _, _) in enumerate(strict)}) if strict else ()
    if strict and not origins:
        why += " on a value that is aggregated or made up by then, and so is in no input's rows"
    elif not strict:
        why += " without an `=` between a column of each side"
    far_key = {place: other for place, (_, other, _) in enumerate(strict)} if origins else {}
    return follow(far_key, Demand(origins, excludes_null=True), why)


def _split_coalesce(part: exp.Expr, pairs: list[Equality]) -> tuple[exp.Expr, exp.Expr] | None:
    """The two sides of a full join's key, if `part` is the first of them that is not null."""
    if not isinstance(part, exp.Coalesce):
        return None

    def choices(node: exp.Expr) -> set[exp.Expr]:
        if isinstance(node, exp.Coalesce):
            return {choice for inner in node.iter_expressions() for choice in choices(keys.bare(inner))}
        return {node}

    for one, other, _ in pairs:
        is_plain = all(isinstance(choice, exp.Column) for choice in choices(part))
        if (
            is_plain
            and choices(part) == choices(one) | choices(other)
            and keys.are_alike(one, other, exactly=False)
        ):
            return one, other
    return None


@dataclass(frozen=True)
class Joins:
    """A select's first source and the joins after it. `source` follows a key on one source's own columns."""

    select: exp.Select
    source: Callable[[exp.Expr, Key, Demand, str], Reach]
    dialect: str

    @property
    def _joins(self) -> list[exp.Join]:
        return list(self.select.args.get("joins") or [])

    @property
    def sources(self) -> list[exp.Expr]:
        return [self.select.args["from_"].this, *(join.this for join in self._joins)]

    def aliases(self, count: int | None = None) -> list[str]:
        return [source.alias_or_name or f"source {id(source)}" for source in self.sources[:count]]

    def follow(self, key: Key, demand: Demand, why: str) -> Reach:
        return self._first(len(self.sources), key, demand, why)

    def _one(self, place: int, key: Key, demand: Demand, why: str) -> Reach:
        alias = self.aliases()[place]
        reach = self.source(self.sources[place], keys.without_aliases(key), demand, why)

        def origins(wanted: Key) -> tuple[Origin, ...]:
            own = keys.parts_on(wanted, [alias])
            return reach.origins(keys.without_aliases(own)) if keys.has_columns(own) else ()

        return Reach((reach,), origins)

    def _conditions(self, join: exp.Join) -> list[exp.Expr]:
        conditions = keys.conjuncts(join.args.get("on"))
        if not any(other.side or other.method or other.kind in ("SEMI", "ANTI") for other in self._joins):
            conditions += keys.conjuncts(self.select.args.get("where"))
        return conditions

    def _first(self, count: int, key: Key, demand: Demand, why: str) -> Reach:
        """The reach of the join of the first `count` sources."""
        if count == 1:
            return self._one(0, keys.parts_on(key, self.aliases(1)), demand, why)
        join, (*before, last) = self._joins[count - 2], self.aliases(count)
        if join.method not in ("", "ASOF", "NATURAL"):
            key, why = {}, f"it has a {join.method.lower()} join"

        def left(key: Key, demand: Demand, why: str) -> Reach:
            return self._first(count - 1, key, demand, why)

        def right(key: Key, demand: Demand, why: str) -> Reach:
            return self._one(count - 1, key, demand, why)

        if not keys.has_columns(key):
            return self._both(join, left({}, demand, why), right({}, demand, why))
        pairs = keys.equalities(self._conditions(join), before, [last], self.dialect)
        flipped = [(other, one, is_strict) for one, other, is_strict in pairs]
        halves = {place: _split_coalesce(part, pairs) for place, part in key.items()}
        if join.side == "FULL" and all(halves.values()):
            lefts, rights = ({place: both[side] for place, both in halves.items() if both} for side in (0, 1))
            return self._both(join, left(lefts, demand, why), right(rights, demand, why))

        key = self._on_one_side(join, key, pairs, before)
        on_left, on_right = keys.parts_on(key, before), keys.parts_on(key, [last])
        joining = f"it joins {shown(exp.to_identifier(last), self.dialect)}"
        if keys.has_columns(on_left) and (len(on_left) >= len(on_right) or join.side == "LEFT"):
            self._require_real_rows(on_left, demand, join.side in ("RIGHT", "FULL"))
            near = left(on_left, demand, why)
            return self._both(join, near, joined_by(pairs, on_left, demand, near, right, joining))
        if not keys.has_columns(on_right) or join.method == "ASOF":
            raise NotAKey(f"the key comes from both sides of the join with `{last}`")
        self._require_real_rows(on_right, demand, join.side in ("LEFT", "FULL"))
        near = right(on_right, demand, why)
        return self._both(join, joined_by(flipped, on_right, demand, near, left, joining), near)

    @staticmethod
    def _on_one_side(join: exp.Join, key: Key, pairs: list[Equality], before: list[str]) -> Key:
        """After an inner join, a column of the right side can give way to the one that it equals."""
        if join.side or join.method == "ASOF" or not keys.has_columns(keys.parts_on(key, before)):
            return key
        lefts = {other: one for one, other, _ in pairs if keys.are_alike(one, other, exactly=True)}
        return {**key, **keys.translated(key, lefts)}

    def _require_real_rows(self, key: Key, demand: Demand, is_optional: bool) -> None:
        """An outer join gives every row with no match a null key, whichever key that row has itself."""
        if is_optional and not (demand.excludes_null and any(map(keys.keeps_null, key.values()))):
            part = shown(next(iter(key.values())), self.dialect)
            raise NotAKey(
                f"{part} comes from the optional side of an outer join, where it can be null for any row"
            )

    @staticmethod
    def _both(join: exp.Join, left: Reach, right: Reach) -> Reach:
        optional: Mapping[str, list[Reach]] = {"LEFT": [right], "RIGHT": [left], "FULL": [left, right]}

        def on_side(side: Reach, key: Key) -> tuple[Origin, ...]:
            if any(side is other for other in optional.get(join.side, [])):
                key = {place: part for place, part in key.items() if keys.keeps_null(part)}
            return side.origins(key) if key else ()

        def origins(key: Key) -> tuple[Origin, ...]:
            found = [on_side(left, key), on_side(right, key)]
            return max(found, key=lambda side: min((len(origin.key) for origin in side), default=0))

        return Reach((left, right), origins)
