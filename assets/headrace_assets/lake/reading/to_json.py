"""Writes Arrow values as JSON text, a column at a time. Null members are left out."""

import base64
import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from headrace_assets.lake.reading import arrays
from headrace_assets.lake.reading.arrays import Values, constant, is_empty, joined, only
from headrace_assets.lake.reading.rows import as_json

_ORDINARY = bytes(set(range(32, 256)) - set(b'"\\'))


def _quoted(text: Values) -> list[Any]:
    data = text.buffers()[2]
    special = set(data.to_pybytes().translate(None, _ORDINARY).decode()) if data else set()
    for letter in sorted(special, reverse=True):  # The backslash is first.
        text = pc.replace_substring(text, letter, json.dumps(letter)[1:-1])
    return ['"', text, '"']


def _as_text(value: bytes) -> bytes:
    return value if value.decode(errors="ignore").encode() == value else base64.b64encode(value)


def _or_null(values: Values) -> Values:
    return pc.coalesce(to_json(values), constant("null"))


def _object(values: Values) -> list[Any]:
    parts: list[Any] = []
    for key, found in zip(values.type, values.flatten(), strict=True):
        member = [] if is_empty(found) else [f",{as_json(key.name)}:", *_parts(found)]
        may_be_null = any(getattr(part, "null_count", 0) for part in member)
        parts += [pc.coalesce(joined(*member), constant(""))] if may_be_null else member
    if parts and isinstance(parts[0], str):
        return ["{" + parts[0][1:], *parts[1:], "}"]
    return [pc.binary_replace_slice(joined(only(constant(""), values.is_valid()), *parts), 0, 1, "{"), "}"]


def _parts(values: Values) -> list[Any]:
    """Texts and arrays that give the JSON once they are joined."""
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        return _parts(values.dictionary_decode())
    if types.is_struct(kind):
        return _object(values)
    if types.is_map(kind):
        lists = values.cast(pa.list_(pa.struct([("key", kind.key_type), ("value", kind.item_type)])))
        keys, items = lists.flatten().flatten()
        pairs = joined(*_quoted(keys.cast(pa.string())), ":", _or_null(items))
        return ["{", arrays.regrouped(lists, pairs, ","), "}"]
    if types.is_nested(kind):
        return ["[", arrays.regrouped(values, _or_null(values.flatten()), ","), "]"]
    if kind == pa.uuid():
        bare = values.storage
        digits = [None, pa.py_buffer(bare.buffers()[1].hex().lower())]
        text = pa.Array.from_buffers(pa.binary(32), len(bare), digits, offset=bare.offset).cast(pa.string())
        for at in (20, 16, 12, 8):
            text = pc.binary_replace_slice(text, at, at, "-")
        return ['"', only(text, bare.is_valid()), '"']
    if "binary" in str(kind):
        return _quoted(arrays.texts(value and _as_text(value).decode() for value in values.to_pylist()))
    if isinstance(kind, pa.BaseExtensionType):
        return _parts(values.storage)
    if types.is_timestamp(kind):
        times = values.cast(pa.timestamp("us"), safe=False).cast(pa.string())
        return ['"', times, 'Z"' if kind.tz else '"']
    text = values.cast(pa.string())
    if types.is_floating(kind):
        infinite = pc.if_else(pc.starts_with(text, "-"), constant("-Infinity"), constant("Infinity"))
        return [
            arrays.without(pc.if_else(pc.ends_with(text, "inf"), infinite, text), pc.ends_with(text, "nan"))
        ]
    if types.is_decimal(kind):
        return [pc.replace_substring_regex(text, r"(\.\d*[1-9])0+$|\.0+$", r"\1")]
    if types.is_integer(kind) or types.is_boolean(kind):
        return [text]
    text.validate(full=True)
    return _quoted(text)


def to_json(values: Values) -> Values:
    return joined(*_parts(values))
