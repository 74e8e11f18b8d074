"""A key is a list of expressions. These functions move it from a select's columns to its sources'."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlglot import exp

from headrace_assets.models.scopes.functions import Kind, kind_of

# By position. A part that cannot be followed is left out, which only widens the rows that the key selects.
Key = Mapping[int, exp.Expr]
# Its two sides, and whether it is `=`, under which null matches nothing.
Equality = tuple[exp.Expr, exp.Expr, bool]
_NEEDS_OTHER_ROWS = (exp.Window, exp.Query, exp.Explode, exp.Unnest, exp.Lambda, exp.Star, exp.Collate)
_KEEP_NULL = (exp.Cast, exp.Lower, exp.Upper, exp.Paren, exp.TimestampTrunc, exp.Date)
# BigQuery has no `try`, so there a key may call only functions that cannot fail. A cast has a safe form.
_NEVER_FAIL = (
    *(exp.Cast, exp.Coalesce, exp.Nullif, exp.Case, exp.If, exp.Connector, exp.Predicate),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Concat, exp.DPipe, exp.MD5, exp.MD5Digest, exp.LowerHex),
    *(exp.Date, exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc, exp.Extract, exp.Dot, exp.WeekStart),
)
_MOST_NODES = 200


def own_nodes(select: exp.Expr) -> Iterator[exp.Expr]:
    """The nodes of this select, down to the selects inside it."""
    for node in select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query | exp.With)):
        if node is not select:
            yield node


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(condition, exp.Where | exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [condition] if condition else []


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Alias | exp.Paren):
        node = node.this
    return node


def is_row_wise(node: exp.Expr, dialect: str) -> bool:
    """Whether it is worked out from one row alone."""
    parts = list(node.walk())
    return len(parts) <= _MOST_NODES and not any(
        isinstance(part, _NEEDS_OTHER_ROWS)
        or (isinstance(part, exp.Func) and kind_of(part, dialect) is not Kind.SCALAR)
        for part in parts
    )


def can_fail(node: exp.Expr, dialect: str) -> bool:
    """A patch works a key out for every row, also for those that the model's `where` leaves out."""

    def is_safe(part: exp.Expr) -> bool:
        if isinstance(part, exp.Mod):
            return part.right.is_int and part.right.to_py() > 0
        return isinstance(part, _NEVER_FAIL) or not isinstance(part, exp.Func | exp.Binary | exp.Bracket)

    return dialect == "bigquery" and not all(map(is_safe, node.walk()))


def as_sql(node: exp.Expr, dialect: str) -> str:
    """A part of a key, which is null where it would fail."""
    if dialect != "bigquery":
        sql = node.sql(dialect, comments=False)
        return sql if isinstance(node, exp.Column) else f"try({sql})"
    safe = exp.Paren(this=node.copy())
    for cast in reversed(list(safe.find_all(exp.Cast))):
        cast.replace(exp.TryCast(**cast.args))
    return (safe.this if isinstance(node, exp.Column) else safe).sql(dialect, comments=False)


def keeps_null(node: exp.Expr) -> bool:
    """Whether it is null in the row of nulls that an outer join makes up."""
    return isinstance(node, exp.Column) or (isinstance(node, _KEEP_NULL) and keeps_null(node.this))


def aliases_in(node: exp.Expr) -> set[str]:
    return {column.table for column in node.find_all(exp.Column)}


def has_columns(key: Key) -> bool:
    return any(map(aliases_in, key.values()))


def parts_on(key: Key, aliases: Collection[str]) -> Key:
    return {place: part for place, part in key.items() if aliases_in(part).issubset(aliases)}


def without_aliases(key: Key) -> Key:
    """On one source's own columns."""

    def plain(node: exp.Expr) -> exp.Expr:
        return exp.column(node.name, quoted=True) if isinstance(node, exp.Column) else node

    return {place: part.transform(plain) for place, part in key.items()}


def rewritten(node: exp.Expr, replacements: Mapping[exp.Expr, exp.Expr]) -> exp.Expr | None:
    """The same value in terms of the replacements. None if it has a column that none of them covers."""
    if (whole := replacements.get(bare(node))) is not None:
        return whole.copy()
    if isinstance(node, exp.Column):
        return None
    copy = node.copy()
    for child in list(copy.iter_expressions()):
        if child.find(exp.Column):
            if (new := rewritten(child, replacements)) is None:
                return None
            child.replace(
                exp.Paren(this=new) if isinstance(new, exp.Binary | exp.Unary | exp.Predicate) else new
            )
    return copy


def translated(key: Key, replacements: Mapping[exp.Expr, exp.Expr]) -> Key:
    found = {place: rewritten(part, replacements) for place, part in key.items()}
    return {place: bare(part) for place, part in found.items() if part is not None}


def following_from(key: Key, expressions: Iterable[exp.Expr]) -> Key:
    """The parts that are the same in all rows which agree in these expressions."""
    known = {bare(node): bare(node) for node in expressions}
    return {place: part for place, part in key.items() if rewritten(part, known) is not None}


def _is_typed(node: exp.Expr) -> bool:
    return bool(node.type) and not node.is_type(exp.DType.UNKNOWN)


def _family(node: exp.Expr) -> object:
    kind = node.type.this if node.type else None
    families = (exp.DataType.INTEGER_TYPES, exp.DataType.TEXT_TYPES)
    return next((family for family in families if kind in family), node.type)


def are_alike(one: exp.Expr, other: exp.Expr, *, exactly: bool) -> bool:
    """Whether equal values of the two are the same value. A hash may tell an integer's width."""
    if not (_is_typed(one) and _is_typed(other)) or one.is_type(*exp.DataType.FLOAT_TYPES):
        return False
    is_text = one.is_type(*exp.DataType.TEXT_TYPES)
    return one.type == other.type if exactly and not is_text else _family(one) == _family(other)


def can_be_compared(one: exp.Expr, other: exp.Expr) -> bool:
    """Text that is compared with a number is cast, which could fail in a row that the model leaves out."""
    texts = [side.is_type(*exp.DataType.TEXT_TYPES) for side in (one, other)]
    return not (_is_typed(one) and _is_typed(other)) or texts[0] == texts[1]


def equalities(
    conditions: Iterable[exp.Expr], ours: Collection[str], theirs: Collection[str], dialect: str
) -> list[Equality]:
    """Those with one side on `ours` of the sources, which comes first, and the other on `theirs`."""
    found = []
    for condition in conditions:
        if isinstance(condition, exp.EQ | exp.NullSafeEQ):
            sides = bare(condition.left), bare(condition.right)
            for one, other in (sides, sides[::-1]):
                fits = set() < aliases_in(one) <= set(ours) and set() < aliases_in(other) <= set(theirs)
                if fits and is_row_wise(condition, dialect) and can_be_compared(one, other):
                    found.append((one, other, isinstance(condition, exp.EQ)))
    return found
