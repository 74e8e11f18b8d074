"""Turns rows into the customer lists of Google Ads and Meta. They normalize differently before they hash."""

from collections.abc import Mapping

from duckdb import DuckDBPyRelation

from headrace_resources.config.exports import AudienceField
from headrace_resources.destinations.us_states import US_STATES
from headrace_resources.duckdb_sql import quote
from headrace_resources.errors import UsageError
from headrace_resources.notices import notify

_SPACE = r"[\s\p{Z}]"
_NAME_AND_PLACE: tuple[AudienceField, ...] = ("first_name", "last_name", "country", "zip")
_FIELDS: tuple[AudienceField, ...] = ("email", "phone", *_NAME_AND_PLACE, "city", "state")


def _without(pattern: str, text: str) -> str:
    return f"nullif(regexp_replace({text}, '{pattern}', '', 'g'), '')"


def _matching(pattern: str, text: str) -> str:
    return f"if(regexp_full_match({text}, '{pattern}'), {text}, null)"


_EMAIL = _matching("[^@]+@[^@]+", _without(_SPACE, "email"))
# Without + or 00, nothing tells whether a number starts with its country's code.
_PHONE = _matching(
    r"\+[1-9]\d{6,14}", "regexp_replace(" + _without(r"\(0\)|[\s\p{Z}()./-]", "phone") + ", '^00', '+')"
)
_COUNTRY = _matching("[a-z]{2}", "country")
_GMAIL = _without(r"\.|\+.*", f"split_part({_EMAIL}, '@', 1)") + f" || '@' || split_part({_EMAIL}, '@', 2)"
_HAS_ADDRESS = f"(first_name || last_name || {_COUNTRY} || zip) is not null"
_NOT_LETTERS = r"[^\pL\pM]"
_STATE_NAME = _without(_NOT_LETTERS, "state")
# Meta knows a US state only by its code. Without a country's code, a state of that name is taken to be one.
_STATE_CODE = f"if(coalesce({_COUNTRY}, 'us') = 'us', map {US_STATES}[{_STATE_NAME}], null)"

# By field: the header and the value.
_GOOGLE = {
    "email": (
        "Email",
        rf"sha256(if(regexp_matches({_EMAIL}, '@(gmail|googlemail)\.com$'), {_GMAIL}, {_EMAIL}))",
    ),
    "phone": ("Phone", f"sha256({_PHONE})"),
    "first_name": ("First Name", f"if({_HAS_ADDRESS}, sha256(first_name), null)"),
    "last_name": ("Last Name", f"if({_HAS_ADDRESS}, sha256(last_name), null)"),
    "country": ("Country", f"if({_HAS_ADDRESS}, upper(country), null)"),
    # It is not hashed, so it must not be a formula.
    "zip": ("Zip", f"if({_HAS_ADDRESS}, {_matching('[a-z0-9][a-z0-9 -]*', 'zip')}.upper(), null)"),
}
_META = {
    "email": ("email", f"sha256({_EMAIL})"),
    "phone": ("phone", f"sha256(ltrim({_PHONE}, '+'))"),
    "first_name": ("fn", f"sha256({_without(_NOT_LETTERS, 'first_name')})"),
    "last_name": ("ln", f"sha256({_without(_NOT_LETTERS, 'last_name')})"),
    "city": ("ct", f"sha256({_without(_NOT_LETTERS, 'city')})"),
    "state": ("st", f"sha256(coalesce({_STATE_CODE}, {_STATE_NAME}))"),
    "zip": ("zip", f"sha256(if(country = 'us', left(zip, 5), {_without(_SPACE, 'zip')}))"),
    "country": ("country", f"sha256({_COUNTRY})"),
}


def audience(
    rows: DuckDBPyRelation, fields: Mapping[AudienceField, str], *, is_google: bool
) -> DuckDBPyRelation:
    for field, column in fields.items():
        if column not in rows.columns:
            raise UsageError(f"to.fields.{field}: the export has no column {column}")
    columns = {
        field: fields.get(field, field) for field in _FIELDS if fields.get(field, field) in rows.columns
    }
    has_address = columns.keys() >= set(_NAME_AND_PLACE)
    if not (columns.keys() & {"email", "phone"} or has_address):
        raise UsageError(
            "an audience needs the column email, or phone, or first_name, last_name, country and zip; "
            "`to.fields` can name others for them"
        )
    given = {field: quote(columns[field]) if field in columns else "null" for field in _FIELDS}
    edges = f"^{_SPACE}+|{_SPACE}+$"
    cleaned = rows.project(
        ", ".join(f"{_without(edges, f'lower({v}::varchar)')} as {f}" for f, v in given.items())
    )
    if "phone" in columns:
        [(unusable,)] = cleaned.aggregate(f"count(phone) - count({_PHONE})").fetchall()
        if unusable:
            notify(f"{unusable:,} phone numbers are left out of the audience; write them like +6591234567.")
    values = [
        f"{value} as {quote(header)}"
        for field, (header, value) in (_GOOGLE if is_google else _META).items()
        if field in columns and (has_address or not is_google or field not in _NAME_AND_PLACE)
    ]
    identified = cleaned.filter(f"{_EMAIL} is not null or {_PHONE} is not null or {_HAS_ADDRESS}")
    return identified.project(", ".join(values)).distinct()
