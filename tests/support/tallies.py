"""Compares a warehouse's tables with expected rows."""

from collections import Counter
from dataclasses import dataclass, field

from support.histories import SNAPSHOT_SOURCES
from support.trials import OWN


@dataclass
class Comparison:
    rows: int = 0
    different: int = 0
    report: list = field(default_factory=list)


def _tally(rows):
    return Counter(tuple(round(cell, 9) if isinstance(cell, float) else cell for cell in row) for row in rows)


def _stored(warehouse, table, columns):
    selected = ", ".join(columns)
    if table in ("marts.sessions", "marts.events", "marts.page_views"):
        selected = selected.replace("session_id", "if(visitor_id like 'keyless%', null, session_id)")
    where = f"where source not in {tuple(SNAPSHOT_SOURCES)}" if table == "raw.rejects" else ""
    return _tally(warehouse.query(f"select {selected} from {table} {where}").rows)


def _nearest(columns, row, others):
    """How the most alike of the other rows differs."""
    comparisons = [zip(columns, row, other, strict=True) for other in others]
    wrong = [{name: got for name, want, got in cells if want != got} for cells in comparisons]
    return min(wrong, key=len, default="no row")


def _shown(columns, row):
    return " ".join(f"{name}={cell}" for name, cell in zip(columns, row, strict=True))


def compare(warehouse, tables):
    found = Comparison()
    with warehouse.session():
        for table in sorted({".".join(table) for table in warehouse.tables()} - tables.keys()):
            if table.startswith(f"marts.{OWN}") or table == "marts.payments":
                found.different += max(1, warehouse.count(*table.split(".")))
                found.report.append(f"{table} is left over")
        for table, rows in tables.items():
            columns = list(rows[0]) if rows else ["country"]
            expected = _tally([row[column] for column in columns] for row in rows)
            stored = _stored(warehouse, table, columns)
            missing, stray = (list(rest.elements()) for rest in (expected - stored, stored - expected))
            found.rows += len(rows)
            found.different += len(missing) + len(stray)
            if missing or stray:
                found.report += [
                    f"{table}: of {len(rows)} rows, {len(missing)} are missing and {len(stray)} stray",
                    *(
                        f"  found {_nearest(columns, row, stray)} for {_shown(columns, row)}"
                        for row in missing[:3]
                    ),
                    *(f"  stray {_shown(columns, row)}" for row in ([] if missing else stray[:3])),
                ]
    return found
