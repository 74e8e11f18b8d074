"""Tells a table's rows of totals from records that happen to be named Total."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pyarrow.compute as pc

from headrace_assets.lake.reading.rows import Rows
from headrace_assets.lake.reading.spellings import number_readings

_LABEL = (
    r'(grand |sub[ -]?)?totals?( \([^"]*\))?:?|sum|summe|gesamt|jumlah|tổng cộng|合計|合计|总计|總計|합계|รวม'
)
_LABELLED = rf'(?i)^\{{("[^"]*":"",)*"[^"]*": ?"({_LABEL})"'


def is_label(cell: str) -> bool:
    return bool(re.fullmatch(_LABEL, cell, re.I))


def labelled(rows: Rows) -> list[int]:
    """The lines whose first filled cell is a label. In JSON only a file's last row can be totals."""
    if not (rows.is_table or re.match(_LABELLED, rows.raw[-1].as_py())):
        return []
    start = 0 if rows.is_table else len(rows.raw) - 1
    return list(rows.lines[start:].filter(pc.match_substring_regex(rows.raw[start:], _LABELLED)).to_pylist())


def _figures(row: dict[str, Any]) -> dict[tuple[str, int], Decimal]:
    """By column and decimal style."""
    cells = ((name, cell) for name, cell in row.items() if type(cell) in (str, int, Decimal))
    return {
        (name, style): figure
        for name, cell in cells
        for style, figure in enumerate(number_readings(str(cell)[:50], type(cell) is not str))
        if figure is not None and figure.adjusted() < 40
    }


def totals_among(lines: set[int], everything: Iterable[Rows]) -> dict[int, bool]:
    """The lines that are totals, and for each whether a sum of several rows proves it."""
    found: dict[int, bool] = {}
    # The sum and the number of figures: since the start, and since the last totals.
    sums: list[dict[tuple[str, int], Decimal]] = [{}, {}]
    counts, full, line = Counter[tuple[str, int]](), None, 0
    for rows in everything:
        for line, raw in zip(rows.lines.to_pylist(), rows.raw.to_pylist(), strict=True):
            row: Any = {}
            with suppress(ValueError, RecursionError):
                row = json.loads(raw, parse_float=Decimal) if raw.startswith("{") else {}
            figures = _figures(row)
            if line in lines:
                summed = [key for key, figure in figures.items() if any(figure == s.get(key) for s in sums)]
                is_proved = any(counts[key] > 1 for key in summed)
                words = sum(cell != "" for cell in row.values()) - len({name for name, _ in figures})
                if "" in row.values() and (is_proved or words == 1):
                    found[line], sums[1] = is_proved, {}
                    continue
                full = (line, is_proved) if summed and words == 1 else None
            for key, figure in figures.items():
                counts[key] += bool(figure)
                for running in sums:
                    running[key] = running.get(key, 0) + figure
    # A row with every cell filled looks just like a record, unless it is the last.
    return found | dict([full] if full and full[0] == line else [])
