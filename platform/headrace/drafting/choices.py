"""Chooses names, types, key and shape for a sample's fields."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from headrace.drafting.sampling import SampledField
from headrace_assets.lake.reading.spellings import STYLES
from headrace_resources.field_names import normal

# A few bad values are rejects, not a reason to make the column text.
_MOST = 0.95
_CODE = re.compile(r"(^|_)(u?u?id|key|code|no|nr|number|ref|sku|zip|postcode|phone|ean|version)$")
_MONEY = re.compile(r"amount|price|total|cost|fee|balance|revenue|tax|discount|value")
_TIME = re.compile(r"(^|_)(at|ts|time|timestamp|tstamp|date|created|updated)(_ms)?$")
_VENDORS = re.compile(r"(ab_cdc|airbyte|sdc|fivetran)_|(op|deleted|changed_at|log_position)$")
_DELETE_MARKER = re.compile(
    r"(is_|row_|fivetran_|sdc_|ab_cdc_)?(deleted?|removed|discarded)(_(at|on|flag|date|time))?|op|operation"
)
_NAMED_IDS = ("event_id", "message_id")
_VERSION = re.compile(r"(last_?)?(updated?|modified|changed)(_(at|on|time|date|ts))?")


def column_name(path: tuple[str, ...], taken: set[str]) -> str:
    text = unicodedata.normalize("NFKD", "_".join(path)).encode("ascii", "ignore").decode()
    name = "_".join(re.findall("[a-z0-9]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", text).lower()))[:48]
    name = name if name[:1].isalpha() else f"column_{name or len(taken) + 1}"
    name = "country_name" if name == "country" else name
    return f"{name}_{len(taken) + 1}" if name in taken else name


def _type(name: str, field: SampledField) -> str:
    if field.is_nested:
        return "json"
    if _CODE.search(name):
        return "text"
    if field.booleans == 1:
        return "boolean"
    if field.times >= _MOST:
        return "timestamp" if field.has_clock_times else "date"
    if field.numbers < _MOST or field.has_codes:
        return "text"
    if field.could_be_epochs and _TIME.search(name):
        return "timestamp"
    if _MONEY.search(name):
        return "decimal"
    return "float" if field.has_long_fractions else "decimal" if field.has_fractions else "integer"


def _key(source: str, fields: dict[str, SampledField], has_version: bool) -> str | None:
    """A wrong key would drop rows, so one that is merely unique in the sample is not enough."""
    things = {source, source.removesuffix("s"), source.removesuffix("es"), re.sub("ies$", "y", source)}
    things |= {thing.rpartition("_")[2] for thing in things}
    own = ["id", "uuid", *(f"{thing}_{end}" for end in ("id", "no", "number") for thing in sorted(things))]
    own += ["sku"] * bool(things & {"product", "item", "catalog", "catalogue", "price", "variant"})
    for name in [*own, *_NAMED_IDS]:
        if (field := fields.get(name)) and (field.is_unique or (has_version and field.is_always_there)):
            return name
    return None


def styles(fields: Mapping[str, SampledField], types: Mapping[str, str]) -> dict[str, str]:
    """Written down so that a later, smaller file need not settle them by itself."""
    settled = {}
    for style in dict.fromkeys(STYLES.values()):
        styled = [field for name, field in fields.items() if STYLES.get(types[name]) is style]
        shown = [field.decimal_marks if style.setting == "decimal" else field.date_orders for field in styled]
        choices = [choice for at, choice in enumerate(style.choices) if any(pair[at] for pair in shown)]
        if len(choices) == 1:
            settled[style.setting] = choices[0]
    return settled


def delete_markers(sampled: list[SampledField]) -> list[str]:
    """The fields whose names suggest that they mark a deleted record."""
    marked = (field for field in sampled if _DELETE_MARKER.fullmatch(column_name(field.path[-1:], set())))
    return [".".join(field.path) for field in marked]


def draft(
    source: str, sampled: list[SampledField], *, are_changes: bool = False
) -> tuple[dict[str, Any], list[str]]:
    """The source's entry, and what the sample left open. With `are_changes`, a preset gives the versions."""
    fields: dict[str, SampledField] = {}
    for field in sampled:
        fields[column_name(field.path, set(fields))] = field
    types = {name: _type(name, field) for name, field in fields.items()}

    def first(pattern: str | re.Pattern[str], *kinds: str) -> str | None:
        return next((name for name in fields if re.fullmatch(pattern, name) and types[name] in kinds), None)

    version = first(_VERSION, "timestamp", "date")
    key = _key(source, fields, bool(version) or are_changes)
    # A later row of a key corrects an earlier one, unless the key is an event's.
    is_log = not key or (key in _NAMED_IDS and not version)
    changes = {} if is_log else {"version": version, "tombstone": first("(is_)?deleted", "boolean")}
    entry: dict[str, Any] = {
        "shape": None if are_changes else "log" if is_log else "changes",
        "key": key,
        **({} if are_changes else changes),
        "person": first("(user|customer)_id", "text"),
        "visitor": first("(anonymous|visitor)_id", "text"),
        **styles(fields, types),
        "columns": {
            name: types[name]
            if len(field.path) == 1 and normal(field.path[0]) == normal(name)
            else {"type": types[name], "from": ".".join(field.path)}
            for name, field in fields.items()
            if not (are_changes and _VENDORS.match(name))
        },
    }
    doubts = [] if key else ["No column is clearly a key, so repeated rows will all be kept; set `key`."]
    return {setting: value for setting, value in entry.items() if value}, doubts
