"""Reads one number or time as people and spreadsheets write it.

Each function gives two readings, one for each choice of the value's style. What does not fit is None.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from zoneinfo import ZoneInfo

from headrace_resources.config.currencies import currency_of


@dataclass(frozen=True)
class Style:
    """A setting that chooses between two readings of a value."""

    setting: str
    choices: tuple[str, str]
    advice: str


DECIMAL = Style("decimal", (".", ","), 'the mark before the fraction, "." or ","')
DATE_ORDER = Style("date_order", ("dmy", "mdy"), "dmy or mdy")
STYLES = dict.fromkeys(["integer", "decimal", "float"], DECIMAL) | dict.fromkeys(
    ["timestamp", "date"], DATE_ORDER
)

# What exports write for no value in a column that is not text.
MISSING = {"null", "none", "nil", "nan", "nat", "na", "n/a", "#n/a", "\\n", "-", "--", "\u2013", "\u2014"}
BOOLEANS = dict.fromkeys(["true", "t", "yes", "y", "on", "1", "1.0"], "true") | dict.fromkeys(
    ["false", "f", "no", "n", "off", "0", "0.0"], "false"
)
_PLAIN = str.maketrans("０１２３４５６７８９．，：－−’", "0123456789.,:--'")  # noqa: RUF001
_CURRENCY = re.compile(
    r" ?(?:[A-Z]{0,3}[$¢-¥৳฿៛\u20a0-\u20cf\uff04\uffe0-\uffe6]|^Rp\.?|^RM|^[A-Z]{3} | [A-Z]{3}$) ?"
)
# What stands before or after an amount's digits.
_AROUND = re.compile(r"[-+( ]*([^-+(\d., ]*)[^\d]*\d(?:.*\d)?[-) ]*(.*)")
_SIGNED = re.compile(r"\+?([\d.,].*\d|\d\.?)|-([\d.,].*)|([\d.,].*)-|\((.*)\)", re.A)
_GROUPED = r"(\d+|[1-9]\d{0,2}([ 'G]\d{2,3})*[ 'G]\d{3})([M]\d*)?([eE][+-]?\d{1,4})?|[M]\d+"
_DIGITS = [
    (
        re.compile(_GROUPED.replace("G", group).replace("M", mark), re.A),
        str.maketrans(mark, ".", f" '{group}"),
    )
    for mark, group in ((".", ","), (",", "."))
]
_JSON_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d{1,4})?", re.A)
_TIME = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(.*?)"
    r"(?:(?:t|,? |,? at )(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?(?: utc| ?\(.*\)|\[.*\])?)?",
    re.A,
)
_APACHE_TIME = re.compile(r"^\[?(\d\d/[a-z]{3}/\d{4}):([^]]*)\]?$")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
EPOCH = datetime(1970, 1, 1)


def tidy(text: str) -> str:
    return " ".join(text.split()).translate(_PLAIN)


def currency_in(amount: str) -> str | None:
    """The code of the currency that an amount names, as USD30.00 and 30 € do."""
    found = _AROUND.fullmatch(tidy(amount))
    return currency_of(found[1] or found[2]) if found else None


def number_readings(text: str, is_number: bool) -> list[Decimal | None]:
    """With a decimal point, and with a decimal comma. `is_number` says that the file marks it as one."""
    if is_number:
        return [Decimal(text) if _JSON_NUMBER.fullmatch(text) else None] * 2
    bare = _CURRENCY.sub("", tidy(text))
    if not bare[-1:].isdigit() or not bare[:1].isdigit():
        bare = bare.replace(currency_in(bare) or "\0", "")
    if not (found := _SIGNED.fullmatch(bare)):
        return [None, None]
    sign, digits = "" if found[1] else "-", found[found.lastindex or 0]
    return [Decimal(sign + digits.translate(to)) if form.fullmatch(digits) else None for form, to in _DIGITS]


def _day(year: str, month: str, day: str) -> datetime | None:
    if not (year.isdecimal() and len(year) in (2, 4) and day.isdecimal() and len(day) <= 2):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None


@lru_cache(maxsize=2**12)
def _day_readings(written: str) -> list[datetime | None]:
    written = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", written))
    match re.findall(r"[^-/., 年月日년월일]+", written):
        case [year, month, day] if len(year) == 4 and year.isdecimal():
            return [_day(year, month, day)] * 2
        case [first, second, year]:
            day_first, month_first = _day(year, second, first), _day(year, first, second)
            is_named = first in _MONTHS or second in _MONTHS
            return [day_first or month_first] * 2 if is_named else [day_first, month_first]
    return [None, None]


def _in_utc(time: datetime, zone: str | None) -> datetime:
    """An hour that the clocks repeat or skip is taken as the later instant."""
    if zone in (None, "UTC"):
        return time
    local = (time.replace(tzinfo=ZoneInfo(zone or ""), fold=fold) for fold in (0, 1))
    return max(found.astimezone(UTC) for found in local).replace(tzinfo=None)


def _counted(text: str, is_number: bool, zone: str | None) -> datetime | None:
    # A spreadsheet's count of days, which as seconds would be a time on 1 January 1970.
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)" + "?" * (not is_number), text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return _in_utc(datetime(1899, 12, 30) + timedelta(seconds=seconds), zone)
    # Digits that spell a date, as 20260504 does, are not a time in 1970.
    is_spelled = not is_number and re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?|.*[eE].*", text)
    if is_spelled or not _JSON_NUMBER.fullmatch(text):
        return None
    count = Decimal(text)
    thousands = sum(abs(count) >= limit for limit in (10**11, 10**14, 10**17))
    return EPOCH + timedelta(microseconds=int(count.scaleb(6 - 3 * thousands)))


def time_readings(text: str, is_number: bool, zone: str | None) -> list[datetime | None]:
    """Day first, and month first, in UTC. With no `zone` they stay as written, as a date column wants."""
    written = re.sub(r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", tidy(text).lower())
    written = _APACHE_TIME.sub(r"\1 \2", written)
    try:
        if (
            (counted := _counted(text, is_number, zone))
            or is_number
            or not (found := _TIME.fullmatch(written))
        ):
            return [counted] * 2
        day, hour, minute, second, fraction, half, utc, sign, zone_hours, zone_minutes = found.groups("")
        hours, minutes, seconds = int(hour or 0), int(minute or 0), int(second or 0)
        if hours > (12 if half else 24) or minutes > 59 or seconds > 60:
            return [None, None]
        hours = hours % 12 + 12 * (half == "p") if half else hours
        if sign and zone:
            minutes -= int(f"{sign}1") * (int(zone_hours) * 60 + int(zone_minutes or 0))
        clock = timedelta(0, hours * 3600 + minutes * 60 + seconds, int(fraction[:6].ljust(6, "0")))
        return [
            start and _in_utc(start + clock, None if utc or sign else zone) for start in _day_readings(day)
        ]
    except OverflowError:
        return [None, None]
