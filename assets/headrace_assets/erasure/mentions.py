"""What counts as a mention of an id in text. The patterns suit Python, DuckDB and BigQuery alike."""

import json
import re
from collections.abc import Iterable

from headrace_assets.lake.reading.people import DISTINCTIVE_LENGTH

_BETWEEN_WORDS = "[^A-Za-z0-9]"
# JSON inside JSON has backslashes before its quotes.
_QUOTE = r"""\\*["']"""
_PERSON_FIELD = r"\w*(?:user|person|customer|member|account|buyer|seller|author|owner)(?:_?id)?"


def spellings(ids: Iterable[str]) -> set[str]:
    """As they are, in the ways of JSON writers, and in JSON that is itself inside JSON."""
    forms = set(ids)
    for _ in range(2):
        forms |= {json.dumps(text, ensure_ascii=escaped)[1:-1] for text in forms for escaped in (True, False)}
    return forms | {form.replace("/", "\\/") for form in forms}


def _any_of(ids: Iterable[str]) -> str:
    escaped = (re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", form) for form in sorted(spellings(ids)))
    return f"(?:{'|'.join(escaped)})"


def as_words(ids: Iterable[str]) -> str:
    """`bob` is in `bob@example.com`, and not in `bobby`."""
    return rf"(?:^|{_BETWEEN_WORDS}|\\[nrt]){_any_of(ids)}(?:$|{_BETWEEN_WORDS})"


def naming(user: str, person_fields: Iterable[str] = ()) -> str:
    """For JSON. A short id must be a whole value and, if it is a number, in a field that names people."""
    if len(user) >= DISTINCTIVE_LENGTH:
        return as_words([user])
    if not user.isdecimal():
        return f"{_QUOTE}{_any_of([user])}{_QUOTE}(?:$|[^:])"
    fields = "|".join([_PERSON_FIELD, *(name.replace("_", "_?") for name in person_fields)])
    return rf"""{_QUOTE}(?i:{fields}){_QUOTE}: ?(?:{_QUOTE})?{user}[\\"',}}]"""
