"""What counts as a mention of an id in text. The patterns suit Python, DuckDB and BigQuery alike."""

import json
import re
from collections.abc import Collection, Iterable

from headrace_assets.lake.reading.people import DISTINCTIVE_LENGTH

_BETWEEN_WORDS = "[^A-Za-z0-9]"
# A character as a URL or JSON escapes it. A URL inside a URL has `%25` for each `%`.
ESCAPE = r"%(?:25)*[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]"
# JSON inside JSON has backslashes before its quotes.
_QUOTE = r"""\\*["']"""
_PERSON_FIELD = r"\w*(?:user|person|customer|member|account|buyer|seller|author|owner)(?:_?id)?"


def _literally(text: str) -> str:
    """RE2 refuses some of what `re.escape` writes."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)


def _character(character: str) -> str:
    """Encoders differ in which characters they escape, so each may be written in any of its ways."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be").hex(" ", 2).split()
    forms = [
        r"\\*" + _literally(character),
        "(?i:" + "".join(f"%(?:25)*{byte:02x}" for byte in character.encode()) + ")",
        "(?i:" + "".join(rf"\\+u{unit}" for unit in units) + ")",
    ]
    if character == " ":
        forms.append(r"\+")
    elif character in "\n\r\t":
        forms.append(r"\\+" + json.dumps(character)[2])
    return f"(?:{'|'.join(forms)})"


def _any_of(ids: Iterable[str]) -> str:
    """An e-mail address matches in any case."""
    patterns = (f"(?{'i' * ('@' in text)}:{''.join(map(_character, text))})" for text in sorted(ids))
    return f"(?:{'|'.join(patterns)})"


def as_words(ids: Iterable[str]) -> str:
    """`bob` is in `bob@example.com` and in `%2Fu%2Fbob`, and not in `bobby`."""
    return rf"(?:^|{_BETWEEN_WORDS}|{ESCAPE}){_any_of(ids)}(?:$|{_BETWEEN_WORDS})"


def is_distinctive(text: str) -> bool:
    """Whether the id means the person wherever it stands as a word."""
    return len(text) >= DISTINCTIVE_LENGTH or "@" in text


def _naming_short(text: str, person_fields: Iterable[str]) -> str:
    if not text.isdecimal():
        return f"{_QUOTE}{_any_of([text])}{_QUOTE}(?:$|[^:])"
    fields = "|".join([_PERSON_FIELD, *(name.replace("_", "_?") for name in person_fields)])
    return rf"""{_QUOTE}(?i:{fields}){_QUOTE}: ?(?:{_QUOTE})?{text}[\\"',}}]"""


def naming(ids: Collection[str], person_fields: Collection[str] = ()) -> str:
    """For JSON. A short id must be a whole value and, if it is a number, in a field that names people."""
    distinctive = set(filter(is_distinctive, ids))
    patterns = [_naming_short(text, person_fields) for text in sorted(set(ids) - distinctive)]
    return "|".join([as_words(distinctive), *patterns] if distinctive else patterns)
