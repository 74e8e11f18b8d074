"""What the cost of an update relies on and no emulator can show, tried by dry runs, which are free."""

from collections.abc import Callable, Iterator

# No delivery is of this day.
_IN_SCOPE = (
    "(scoped._delivered_on in (date '1901-01-01')) "
    "and exists (select 1 from (select 'a' as _path) as wanted where wanted._path = scoped._path)"
)


def broken_assumptions(table: str, estimate: Callable[[str], int]) -> Iterator[str]:
    """`table` is a raw table. `estimate` gives the bytes that a statement would process."""
    if not (column := estimate(f"select _path from {table}")):
        return
    both = f"select * from {table} union all select * from {table}"
    tried = {
        "reads only the days that a query names": (
            f"with kept as (select * from ({both}) as scoped where {_IN_SCOPE}) select _path from kept",
            column - 1,
        ),
        "bills only the columns that are used, and each once a query": (
            f"with kept as ({both}) select _path from kept union all select _path from kept",
            column,
        ),
        "bills a delete only for the days that it names": (
            f"delete from {table} as scoped where {_IN_SCOPE}",
            column - 1,
        ),
    }
    for assumption, (sql, most) in tried.items():
        if (found := estimate(sql)) > most:
            yield (
                f"updates will cost more than estimated: Headrace assumes that BigQuery {assumption}, "
                f"but a dry run gives {found:,} bytes for: {sql}"
            )
