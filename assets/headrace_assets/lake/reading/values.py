"""Types a column of cells. Arrow casts the plain forms; any other value is first respelled as one."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from headrace_assets.lake.reading import arrays, spellings
from headrace_assets.lake.reading.arrays import Values, any_of, constant, is_empty, matching, only, without
from headrace_assets.lake.reading.spellings import DECIMAL, EPOCH, STYLES, Style
from headrace_assets.lake.reading.tree import Held
from headrace_resources.arrow_types import ARROW_TYPES
from headrace_resources.config.sources import Source

# A value with one of these complaints fails its file.
FATAL = "is ambiguous; set the source's `|is base64 with no schema; "
# The kind of a cell that is refused before it is typed, and holds the complaint.
COMPLAINT = "complaint"
_BASE64 = "is base64 with no schema; set the connector's `decimal.handling.mode` to string"
_EXPECTED = {
    "text": "text",
    "integer": "a whole number",
    "decimal": "a decimal number",
    "float": "a number",
    "boolean": "true or false",
    "timestamp": "a time",
    "date": "a date",
}
# A fraction of three digits may be a group of thousands.
_FRACTION = r"(\.(\d{1,2}|\d{4,9}))?"
_PLAIN = {"integer": r"-?\d{1,18}", "decimal": r"-?\d{1,20}", "float": r"-?\d{1,20}", "boolean": "true|false"}
_DAY = r"[12]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_CLOCK = r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_UTC, _LOCAL = pa.timestamp("us", "UTC"), ARROW_TYPES["timestamp"]
_YEAR_1000, _YEAR_3000 = -30_610_224_000 * 10**6, 32_503_680_000 * 10**6
_NINE_PLACES = Context(38, ROUND_HALF_UP)


def _plainly(found: Decimal | datetime | None, kind: str) -> str | None:
    if isinstance(found, datetime):
        return (found.date() if kind == "date" else found).isoformat()
    if found is None or kind == "float":
        return None if found is None or math.isinf(found) else repr(float(found))
    with suppress(ArithmeticError):
        rounded = found.quantize(Decimal("1e-9"), context=_NINE_PLACES)
        if kind == "decimal":
            return f"{rounded:f}"
        if rounded == int(rounded) and -(2**63) <= rounded < 2**63:
            return str(int(rounded))
    return None


def _from_epochs(digits: Values) -> Values:
    counts = digits.cast(pa.int64())
    micros = pc.divide(counts, constant(1000))
    for below, factor in ((10**17, 1), (10**14, 1000), (10**11, 10**6)):
        micros = pc.if_else(pc.less(counts, constant(below)), pc.multiply(counts, constant(factor)), micros)
    return micros.cast(_LOCAL)


def zoned_times(text: Values) -> Values | None:
    """If all are in ISO 8601 with an offset, as most files' times are."""
    with suppress(pa.ArrowInvalid):
        text[:64].cast(_UTC)  # Each value that fails a cast is costly.
        times = text.cast(_UTC).cast(_LOCAL)
        first, last = pc.min_max(times.cast(pa.int64())).as_py().values()
        return times if first is not None and first >= _YEAR_1000 and last < _YEAR_3000 else None
    return None


def scaled(amounts: Values, scale: int | dict[str, int], currencies: Values | None) -> Values:
    """Amounts in cents or micros, as whole units."""
    scales = (
        {code.lower(): units for code, units in scale.items()} if isinstance(scale, dict) else {"*": scale}
    )
    scales = {"*": 1} | scales
    places = pa.nulls(len(amounts), pa.int32())
    if currencies is not None:
        places = pc.index_in(pc.utf8_lower(currencies), arrays.texts(scales))
    factors = arrays.texts(f"{1 / Decimal(units):f}" for units in scales.values()).cast(pa.decimal256(10, 9))
    products = pc.multiply(amounts.cast(pa.decimal256(38, 9)), factors.take(pc.coalesce(places, constant(0))))
    return pc.round(products, 9, "half_towards_infinity").cast(ARROW_TYPES["decimal"])


class Typer:
    """Types one file's values, and notes which styles they show."""

    def __init__(self, source: Source, chosen: dict[Style, str | None]) -> None:
        # With no choice, only values that can be read one way are accepted.
        self._source, self._chosen = source, chosen
        self._shown: dict[Style, set[str]] = defaultdict(set)
        self._needed: set[Style] = set()

    @property
    def settled(self) -> dict[Style, str | None]:
        """The choices, with those that an ambiguous value needs and the other values make."""
        made = {style: min(self._shown[style]) for style in self._needed if len(self._shown[style]) == 1}
        return self._chosen | made

    def _plain(self, form: str, text: Values, kind: str) -> Iterator[Values]:
        if kind == "timestamp":
            offset = r"(Z|[+-](0\d|1[0-4])(:?[0-5]\d)?)"
            zoned = pc.replace_substring(text, " UTC", "Z") if any_of(pc.ends_with(text, " UTC")) else text
            yield only(zoned, matching(zoned, _DAY + _CLOCK + offset)).cast(_UTC).cast(_LOCAL)
            if self._source.time_zone == "UTC":
                yield only(text, matching(text, f"{_DAY}({_CLOCK})?")).cast(_LOCAL)
            yield _from_epochs(only(text, matching(text, r"\d{9,13}|\d{15,18}|[1-8]\d{18}")))
        elif kind in ("decimal", "float") and (form == "number" or self._chosen[DECIMAL] != ","):
            plain = only(
                text, matching(text, _PLAIN[kind] + (_FRACTION if form == "text" else r"(\.\d{1,9})?"))
            )
            if form == "text" and any_of(pc.match_substring(plain, ".")):
                self._shown[DECIMAL].add(".")
            yield plain.cast(ARROW_TYPES[kind])
        else:
            yield only(text, matching(text, _PLAIN.get(kind, _DAY))).cast(ARROW_TYPES[kind])

    def _readings(self, text: str, form: str, kind: str) -> list[str | None]:
        if kind in ("timestamp", "date"):
            if kind == "date" and self._source.connect_types and re.fullmatch(r"-?\d{1,5}", text):
                return [(EPOCH + timedelta(int(text))).date().isoformat()] * 2
            zone = self._source.time_zone if kind == "timestamp" else None
            return [_plainly(found, kind) for found in spellings.time_readings(text, form == "number", zone)]
        return [_plainly(found, kind) for found in spellings.number_readings(text, form == "number")]

    def _respelled(self, form: str, kind: str, is_tombstone: bool, text: str) -> str | None:
        """The value's plain form, or a complaint that begins with a quote."""
        word, complaint = spellings.tidy(text).lower(), f"is not {_EXPECTED[kind]}"
        if kind != "text" and word in spellings.MISSING:
            return None
        if kind == "boolean" and word in spellings.BOOLEANS:
            return spellings.BOOLEANS[word]
        if is_tombstone and (time := next(filter(None, self._readings(text, form, "timestamp")), None)):
            return str(time[:10] > date(1970, 1, 2).isoformat()).lower()
        if (style := STYLES.get(kind)) and len(text) <= 400:
            readings = dict(zip(style.choices, self._readings(text, form, kind), strict=True))
            possible = {choice: found for choice, found in readings.items() if found}
            if len(possible) == 1:
                self._shown[style].update(possible)
            if choice := self._chosen[style]:
                possible = {choice: possible[choice]} if choice in possible else {}
                complaint += f" with {style.setting} '{choice}'"
            if len(set(possible.values())) == 1:
                return possible.popitem()[1]
            if possible:
                self._needed.add(style)
                complaint = f"is ambiguous; set the source's `{style.setting}` to {style.advice}"
            elif style is DECIMAL and self._source.connect_types:
                is_base64 = len(text) % 4 == 0 and re.fullmatch(r"[A-Za-z0-9+/]+=*", text)
                complaint = _BASE64 if is_base64 or text == "{...}" else complaint
        return f"'{text[:80]}{'...' * (len(text) > 80)}' {complaint}"

    def typed(self, cell: Held, kind: str, *, is_tombstone: bool = False) -> tuple[Values, Values | None]:
        """The values, and the complaint about each that does not fit. A tombstone may be given as a time."""
        form, text = cell
        if form == COMPLAINT:
            return pa.nulls(len(text), ARROW_TYPES[kind]), text
        if kind == "text" and form != "nested":
            return text, None
        values = pa.nulls(len(text), ARROW_TYPES[kind])
        for plain in self._plain(form, text, kind) if form != "nested" else ():
            values = plain if is_empty(values) else pc.coalesce(values, plain)
            if values.null_count == text.null_count:
                return values, None
        respelled = arrays.mapped(
            only(text, values.is_null()), partial(self._respelled, form, kind, is_tombstone)
        )
        is_complaint = pc.starts_with(respelled, "'")
        values = pc.coalesce(values, without(respelled, is_complaint).cast(ARROW_TYPES[kind]))
        return values, only(respelled, is_complaint)
