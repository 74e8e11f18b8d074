"""Tells a table's rows of totals from records that happen to be named Total.

Only a row that a sum of several rows proves is skipped. One that merely looks like totals is rejected.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import pyarrow.compute as pc

from headrace_assets.lake.reading.rows import CutRows
from headrace_assets.lake.reading.spellings import MISSING, number_readings

_WORD = (
    r'(grand |sub[ -]?)?totals?( \([^"]*\))?:?|sum|summe|gesamt|jumlah|tổng cộng|合計|合计|总计|總計|합계|รวม'
)
# Such as "Total: Account", which is nobody's name.
_HEADING = r'totals?: [^"]+'
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|([a-z]{3}, )?[a-z]{3,9} \d\d?, \d{4}"
_LABELLED = rf'(?i)^\{{("[^"]*":"({_DATE})?",)*"[^"]*": ?"({_WORD}|{_HEADING})"'
_UNNAMED = rf'(?i)^\{{(?:"[^"]*":"(?:{_DATE})",)*(?P<empty_cell>"[^"]*":"")'
# A summary row may differ from its column's sum by the rounding of the other rows.
_ROUNDING = Decimal("0.01")
LOOKS_LIKE_TOTALS = "it looks like totals, but no sum proves it; if it is a record, set `totals: false`"

# A number's column, and the decimal style in which it was read.
FigureKey = tuple[str, int]


class Verdict(Enum):
    RECORD = auto()
    SKIP = auto()
    REJECT = auto()


def is_label(cell: str) -> bool:
    return bool(re.fullmatch(f"{_WORD}|{_HEADING}", cell, re.I))


def suspects(rows: CutRows) -> list[int]:
    """The lines that may be totals: those whose first cell, after any dates, is a label.

    In JSON only the last row can be one. A table's first or last row also is if it alone has that cell empty.
    """
    if not rows.is_table:
        return [rows.lines[-1].as_py()] if re.match(_LABELLED, rows.raw[-1].as_py()) else []
    lines = list(rows.lines.filter(pc.match_substring_regex(rows.raw, _LABELLED)).to_pylist())
    for end in (0, -1):
        unnamed = re.match(_UNNAMED, rows.raw[end].as_py())
        if unnamed and pc.match_substring(rows.raw, unnamed["empty_cell"]).true_count == 1:
            lines.append(rows.lines[end].as_py())
    return lines


@dataclass
class _TableRow:
    figures: dict[FigureKey, Decimal] = field(default_factory=dict)
    dates: tuple[str, ...] = ()
    # Its other filled cells, by column.
    words: dict[str, str] = field(default_factory=dict)
    label: str = ""
    has_gap: bool = False

    @classmethod
    def of(cls, raw: str) -> "_TableRow":
        row, cells = cls(), dict[str, Any]()
        with suppress(ValueError, RecursionError):
            cells = json.loads(raw, parse_float=Decimal) if raw.startswith("{") else {}
        for name, cell in cells.items():
            text = str(cell)[:100]
            readings = enumerate(number_readings(text, type(cell) is not str))
            figures = {(name, style): n for style, n in readings if n is not None and n.adjusted() < 40}
            if not text or text.lower() in MISSING:
                row.has_gap = True
            elif re.fullmatch(_DATE, text, re.I):
                row.dates += (text,)
            elif figures:
                row.figures |= figures
            elif is_label(text) and not row.label:
                row.label = text
            else:
                row.words[name] = text
        return row


@dataclass
class _Sums:
    totals: dict[FigureKey, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    # How many figures other than 0 each total has.
    counts: dict[FigureKey, int] = field(default_factory=lambda: defaultdict(int))

    def add(self, row: _TableRow) -> None:
        for key, figure in row.figures.items():
            self.totals[key] += figure
            self.counts[key] += bool(figure)

    def prove(self, row: _TableRow) -> bool:
        return any(n and n == self.totals[key] and self.counts[key] > 1 for key, n in row.figures.items())

    def are_near(self, row: _TableRow) -> bool:
        return any(n and abs(n - self.totals[key]) <= abs(n) * _ROUNDING for key, n in row.figures.items())


def _verdict(row: _TableRow, *, is_proved: bool, is_near: bool, has_words: bool, is_last: bool) -> Verdict:
    if re.fullmatch(_HEADING, row.label, re.I):
        return Verdict.SKIP if is_proved else Verdict.REJECT
    if has_words:
        return Verdict.REJECT if is_proved and row.label else Verdict.RECORD
    if not row.label:
        return Verdict.SKIP if is_proved else Verdict.REJECT if is_near else Verdict.RECORD
    if row.has_gap or is_last:
        return Verdict.SKIP if is_proved else Verdict.REJECT
    return Verdict.REJECT if is_proved else Verdict.RECORD


def judged(lines: set[int], everything: Iterable[CutRows]) -> dict[int, Verdict]:
    """The verdict on each of these suspects that is no record.

    A suspect may be the sum of the whole file, of its day, of the rows above it, or of those since the last.
    """
    whole, section, by_day = _Sums(), _Sums(), defaultdict[tuple[str, ...], _Sums](_Sums)
    found: dict[int, tuple[_TableRow, bool]] = {}
    # The words that every record has, such as a currency, say nothing of a suspect.
    shared: set[tuple[str, str]] | None = None
    last_record = 0
    for rows in everything:
        for line, raw in zip(rows.lines.to_pylist(), rows.raw.to_pylist(), strict=True):
            row = _TableRow.of(raw)
            if line in lines:
                found[line], section = (row, whole.prove(row) or section.prove(row)), _Sums()
                continue
            for sums in (whole, section, by_day[row.dates]):
                sums.add(row)
            shared = set(row.words.items()) if shared is None else shared & row.words.items()
            last_record = line
    verdicts = {
        line: _verdict(
            row,
            is_proved=is_proved or whole.prove(row) or by_day[row.dates].prove(row),
            is_near=whole.are_near(row),
            has_words=bool(row.words.items() - (shared or set())),
            is_last=line > last_record,
        )
        for line, (row, is_proved) in found.items()
    }
    return {line: verdict for line, verdict in verdicts.items() if verdict is not Verdict.RECORD}
