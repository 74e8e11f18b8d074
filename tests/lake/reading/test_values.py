import json
import random
import time
from datetime import date, datetime
from decimal import Decimal

import pytest

from headrace_assets.lake.reading import pipeline
from headrace_resources.errors import BadFileError
from support.projects import jsonl, view
from support.reading import read, read_again

TEN = datetime(2026, 5, 14, 10)
BAD = object()


class Written(str):
    """JSON text, to be put in the file as it is."""


VALUES = {
    "text": [
        *((text, text) for text in ["007", "NO", "[x]", '{"a": 1}', "1.50", "\\", "é", "'; --"]),
        *((Written(text), text) for text in ["1.50", "1e3", "12345678901234567890123", "-5", "true"]),
        (" a\t", "a"),
        ("\xa0", None),
        ("", None),
        (Written("NaN"), None),
        ("NaN", "NaN"),
        ({"$oid": "a" * 24}, "a" * 24),
        ({"$numberLong": "9"}, "9"),
        (
            {"$binary": {"base64": "AAECAwQFBgcICQoLDA0ODw==", "subType": "04"}},
            "00010203-0405-0607-0809-0a0b0c0d0e0f",
        ),
        ({"$undefined": True}, None),
        ({"$oid": None}, BAD),
        ({}, BAD),
        ({"a": 1}, BAD),
        ([1], BAD),
    ],
    "decimal": [
        *((text, Decimal("1234.5")) for text in ["1234.5", "1,234.50", "1.234,50", "1 234,5", "1'234.50"]),
        *((text, Decimal("1234.5")) for text in ["$1,234.50", "1234,50 €", "SGD 1234.50", " +1234.50 "]),
        *((text, Decimal("-12.5")) for text in ["(12.50)", "12.50-", "\N{MINUS SIGN}12,5", "-$12.50"]),
        ("Rp 1.500.000", 1_500_000),
        ("12,34,567.00", 1_234_567),
        ("0.125", Decimal("0.125")),
        (Written("150.000"), 150),
        (Written("1234567890123456.78"), Decimal("1234567890123456.78")),
        ({"$numberDecimal": "1.250"}, Decimal("1.25")),
        ("n/a", None),
        *((value, BAD) for value in ["12k", "1,2,3", "about 5", "1_000", "0x10", "1e40", True, [1]]),
    ],
    "integer": [
        ("007", 7),
        (5.0, 5),
        ({"$numberInt": "3"}, 3),
        (1.5, BAD),
        (2**63, BAD),
        (2**63 - 1, 2**63 - 1),
    ],
    "float": [("1,5", 1.5), (1e-20, 1e-20), ("inf", BAD)],
    "boolean": [(True, True), ("FALSE", False), ("Yes", True), (0, False), ("maybe", BAD), (2, BAD)],
    "timestamp": [
        *(
            (text, TEN)
            for text in ["2026-05-14T10:00:00Z", "2026-05-14 10:00:00", "2026-05-14T18:00:00+08:00"]
        ),
        *(
            (text, TEN)
            for text in ["2026-05-14T18:00+08", "2026-05-14 04:30:00-0530", "2026-05-14 10:00:00 UTC"]
        ),
        *(
            (text, TEN)
            for text in ["20260514T100000Z", "14/05/2026 10:00", "5/14/26 10:00 AM", "2026/5/14 10:00"]
        ),
        *(
            (text, TEN)
            for text in ["Thu, 14 May 2026 10:00:00 GMT", "May 14th, 2026 at 10:00", "46156.41666667"]
        ),
        *((value, TEN) for value in [1778752800, "1778752800", 1778752800000, {"$date": 1778752800000}]),
        *((form(1778752800 * 10**digits), TEN) for digits in (6, 9) for form in (int, str)),
        ({"$date": {"$numberLong": "-1000"}}, datetime(1969, 12, 31, 23, 59, 59)),
        ({"$date": "2026-05-14T10:00:00Z"}, TEN),
        ({"$date": {"$numberLong": "1778752800000"}}, TEN),
        ({"$date": 1778752800}, datetime(1970, 1, 21, 14, 5, 52, 800_000)),
        ({"$timestamp": {"t": 1778752800, "i": 1}}, TEN),
        (1778752800.25, TEN.replace(microsecond=250_000)),
        ("2026-05-14T10:00:00.123456789Z", TEN.replace(microsecond=123_456)),
        ("2026-05-14T11:00:00.123456789+01:00", TEN.replace(microsecond=123_456)),
        ("14-May-26 12:05 am", datetime(2026, 5, 14, 0, 5)),
        *((value, BAD) for value in ["2026-02-30T10:00:00Z", "2026-05-14 25:00:00", "2026-05-14 10:00 EST"]),
        *((value, BAD) for value in ["infinity", "epoch", 10**30, True, {"a": 1}]),
    ],
    "date": [
        (text, TEN.date()) for text in ["2026-05-14", "20260514", "14.5.2026", "2026-05-14T00:00:00+08:00"]
    ],
    "json": [({"a": [1]}, '{"a":[1]}'), ('{"a": 1}', '{"a":1}'), ("x", '"x"'), (None, None)],
}


def declare(sandbox, kind, **settings):
    sandbox.configure(sources={"own": {"columns": {"value": kind}} | settings})


def row(value):
    return f'{{"value": {value if isinstance(value, Written) else json.dumps(value)}}}'


@pytest.mark.parametrize("kind", VALUES)
def test_a_value_reads_the_same_alone_as_among_odd_ones(sandbox, kind):
    """Among others, a value's row is tagged before Arrow parses it."""
    declare(sandbox, kind)
    given, expected = zip(*VALUES[kind], strict=True)

    def outcomes(values):
        found = read(sandbox, "own", jsonl(*map(row, values), row(None))).select("value, _reject")
        return [BAD if reject else value for value, reject in found[:-1]]

    assert list(zip(given, outcomes(given), strict=True)) == VALUES[kind]
    assert [outcomes([value])[0] for value in given] == list(expected)


def test_seconds_and_milliseconds_can_share_a_column(sandbox):
    declare(sandbox, "timestamp")
    assert read(sandbox, "own", jsonl(row(1778752800), row(1778752800000))).values("value") == [TEN, TEN]


def test_a_mongo_export_is_unwrapped(sandbox):
    wallet = {
        "_id": {"$oid": "a"},
        "balance": {"$numberDecimal": "1.250"},
        "updatedAt": {"$date": {"$numberLong": "1778752800000"}},
    }
    found = read(sandbox, "wallets", jsonl(wallet, {"_id": {"$oid": "b"}, "updatedAt": None}))
    assert found.good("id, balance, updated_at") == [("a", Decimal("1.25"), TEN), ("b", None, None)]


def test_a_file_of_many_batches_agrees_with_its_lake_file_typed_anew(sandbox, monkeypatch):
    chance = random.Random(1)
    extras = [
        {},
        {"userId": chance.randrange(99), "type": "PAGE", "sentAt": "2026-03-02T18:00:00.5+08:00"},
        {"context": {"page": {"url": "", "Path": "/é"}, "campaign": None}, "properties": {"url": "u"}},
        {"properties": {"price": 1, "items": []}},
    ]
    rows = [view(f"v{number}", "10:00", **chance.choice(extras)) for number in range(12_000)]
    rows[-9] |= {"Properties": {"ORDER-ID": "o"}, "properties": {"price": 1.5, "items": [{"a": 1}]}}
    with monkeypatch.context() as patch:
        patch.setattr("headrace_assets.lake.reading.pipeline._ROW_GROUP_BYTES", 2**20)
        first = read(sandbox, "events", jsonl(*rows).replace(b"\n", b"\r\n"))
    again = read_again(sandbox, "events", first)
    assert first.select("*") == again.select("*")
    assert first.select("typeof(columns(*))", "_line = 1") == again.select("typeof(columns(*))", "_line = 1")
    assert first.select("_line", "order_id = 'o'") == [(11_992,)]


@pytest.mark.parametrize(
    "earlier",
    [
        {"context": {"campaign": {"name": "n"}}, "extra": 1.5, "MESSAGE-ID": "m"},
        {"userId": 1.5, "event": {"$oid": "a"}},
        {"userId": 7, "extra": "text"},
        {"context": '{"page": {"url": "u"}}'},
    ],
)
def test_a_file_gives_the_same_whatever_file_came_before(sandbox, earlier):
    rows = [view(f"v{number}", "10:00", userId=str(number), extra=None) for number in range(100)]
    content = jsonl(*rows, view("last", "10:00", late=1))
    pipeline._parsers.cache_clear()
    alone = read(sandbox, "events", content)
    read(sandbox, "events", jsonl(view("before", "10:00", **earlier)))
    after = read(sandbox, "events", content)
    assert (after.select("*"), after.parsed) == (alone.select("*"), alone.parsed)


def test_lines_on_both_sides_of_a_batchs_end_are_whole(sandbox, monkeypatch):
    lines = [json.dumps(view(f"v{number}", "10:00")) for number in range(10)]
    for size in range(len(lines[0]) - 1, len(lines[0]) + 3):
        monkeypatch.setattr("headrace_assets.lake.reading.json_text.PIECE_BYTES", size)
        for ending in ("", "\n"):
            found = read(sandbox, "events", "\n".join(lines) + ending)
            assert found.select("_line, _raw") == list(enumerate(lines, 1))


@pytest.mark.parametrize(
    ("kind", "doubtful", "telling", "setting", "meant"),
    [
        ("decimal", "150.000", "0,5", {"decimal": ","}, 150_000),
        ("decimal", "150.000", "19.99", {"decimal": "."}, 150),
        ("date", "03/04/2026", "13/04/2026", {"date_order": "dmy"}, date(2026, 4, 3)),
        ("date", "03/04/2026", "04/13/2026", {"date_order": "mdy"}, date(2026, 3, 4)),
    ],
)
def test_an_ambiguous_value_needs_its_file_or_a_setting(sandbox, kind, doubtful, telling, setting, meant):
    declare(sandbox, kind)
    assert read(sandbox, "own", jsonl(row(doubtful), row(telling))).values("value")[0] == meant
    with pytest.raises(
        BadFileError, match=f"line 2: value: a value is ambiguous.*`{next(iter(setting))}`"
    ) as caught:
        read(sandbox, "own", jsonl(row(None), row(doubtful), row(None)))
    assert caught.value.values == f"'{doubtful}'"

    declare(sandbox, kind, **setting)
    settled = read(sandbox, "own", jsonl(row(doubtful)))
    assert settled.values("value") == [meant]
    declare(sandbox, kind)
    assert "is ambiguous" in read_again(sandbox, "own", settled).rejects[1]


def test_a_json_number_neither_settles_nor_follows_the_decimal_style(sandbox):
    declare(sandbox, "decimal")
    with pytest.raises(BadFileError, match="ambiguous"):
        read(sandbox, "own", jsonl(row(1.5), row("1.500")))
    declare(sandbox, "decimal", decimal=",")
    found = read(sandbox, "own", jsonl(row(1.5), row("1.500"), row("1.5")))
    assert found.values("value") == [Decimal("1.5"), 1500]
    assert found.rejects == {3: "value: '1.5' is not a decimal number with decimal ','"}


def test_the_zone_is_the_values_own_then_the_sources_and_never_the_machines(sandbox, monkeypatch):
    declare(sandbox, "timestamp", time_zone="Australia/Sydney")
    values = ["2026-01-14 21:00:00", "2026-05-14 20:00:00", "2026-05-14T10:00:00Z", 1778752800]
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/Lima")
        time.tzset()
        found = read(sandbox, "own", jsonl(*map(row, values)))
    time.tzset()
    assert found.values("value") == [TEN.replace(month=1), TEN, TEN, TEN]


def test_a_field_may_be_spelled_anew_in_any_row_at_any_depth(sandbox):
    spellings = [
        {"Context": {"PAGE": {"Url": "u"}}},
        {"context.page.url": "u"},
        {"Context Page": {"url": "u"}},
        {"context": {"page_url": "u"}},
        {"context": '{"page": {"URL": "u"}}'},
        {"context": {"page": {"URL": "no", "url": "u"}}},
        {"context": {"page": {"url": ["wrong shape"]}}, "properties": {"url": "u"}},
        {"context": "wrong shape", "properties": {"url": "u"}},
    ]
    rows = [view("a", "10:00")] * 3000 + [view("a", "10:00", **spelling) for spelling in spellings]
    assert read(sandbox, "events", jsonl(*rows)).values("page_url") == [None] * 3000 + ["u"] * len(spellings)


def test_a_table_reaches_nested_fields_by_flat_headers_and_by_json_cells(sandbox):
    table = (
        "Message ID,anonymous_id,timestamp,context_page_url,properties\n"
        'm,a,2026-05-14 10:00:00,u,"{""orderId"": 7}"\n'
    )
    assert read(sandbox, "events", table).good("message_id, page_url, order_id") == [("m", "u", "7")]


def test_two_declared_fields_do_not_stand_in_for_each_other(sandbox):
    sandbox.configure(sources={"own": {"columns": {"id": "text", "mongo": {"from": "_id"}}}})
    assert read(sandbox, "own", jsonl({"_id": "m"}, {"id": "i"})).good("id, mongo") == [
        (None, "m"),
        ("i", None),
    ]


@pytest.mark.parametrize("other", [{"kind": "x"}, {"kind": {"$oid": "x"}}])
def test_values_can_be_replaced(sandbox, other):
    column = {"lowercase": True, "values": {"Page_View": "page", "NULL": ""}}
    sandbox.configure(sources={"own": {"columns": {"kind": column}}})
    found = read(sandbox, "own", jsonl({"kind": "PAGE_VIEW"}, {"kind": "null"}, other))
    assert found.values("kind") == ["page", None, "x"]


def test_an_event_with_no_id_is_known_by_its_content(sandbox):
    rows = [
        '{"anonymousId":"a","timestamp":1778752800,"context":{"x":1,"y":2},"sentAt":1778752801}',
        '{"context": {"y":2, "x":1}, "timestamp": 1778752800, "anonymousId": "a", "received_at": 1778752809}',
        '{"anonymousId":"a","timestamp":1778752800,"context":{"x":1,"y":2},"messageId":null}',
        '{"anonymousId":"a","timestamp":1778752800,"context":{"x":1,"y":3}}',
    ]
    first, second, third, other = read(sandbox, "events", jsonl(*rows)).values("message_id")
    assert first == second == third != other
    assert read(sandbox, "events", jsonl(rows[0])).values("message_id") == [first]


def test_rows_can_name_their_own_country(sandbox):
    declare(sandbox, "text", country_field="geo.country")
    rows = [{"geo": {"country": country}} for country in ["SG", "au", "au", "xx", None]]
    assert read(sandbox, "own", jsonl(*rows[:3])).parsed.rows == {"sg": 1, "au": 2}
    found = read(sandbox, "own", jsonl(*rows))
    assert (found.parsed.rows, found.parsed.rejected) == ({"sg": 1, "au": 2}, {"": 2})
    assert found.rejects == {4: "geo.country: 'xx' is not in countries", 5: "geo.country: missing"}


def test_a_new_declaration_reaches_rows_and_rejects_in_the_lake(sandbox):
    declare(sandbox, "integer")
    first = read(sandbox, "own", "value;Price\n1;1.500\nx;2,5\n")
    sandbox.configure(sources={"own": {"columns": {"value": "text", "price": "decimal"}}})
    assert read_again(sandbox, "own", first).good("value, price") == [("1", 1500), ("x", Decimal("2.5"))]


@pytest.mark.parametrize("rows", [1, 129, 20_000])
def test_times_far_apart_and_missing_come_back_from_the_lake_file(sandbox, rows):
    declare(sandbox, "timestamp")
    chance = random.Random(rows)
    choices = [None, TEN, datetime(2000, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999)]
    times = [TEN, *chance.choices(choices, k=rows - 1)]
    found = read(sandbox, "own", jsonl(*(row(time and f"{time.isoformat()}Z") for time in times)))
    assert found.select("_line, value") == list(enumerate(times, 1))


@pytest.mark.parametrize("seed", range(6))
def test_a_rows_values_do_not_depend_on_its_neighbours(sandbox, monkeypatch, seed):
    """They decide whether it is tagged before Arrow parses it, and with which schema."""
    chance = random.Random(seed)
    columns = {kind: {"type": kind, "from": [kind, f"pairs.{kind}"]} for kind in VALUES}
    columns |= {"key": {"join": ["text", "pairs"]}}
    sandbox.configure(sources={"own": {"columns": columns, "decimal": ".", "date_order": "dmy"}})
    monkeypatch.setattr("headrace_resources.config.sources.Source.fails_whole", False)
    numbers = list(
        map(Written, ["1.50", "5.0", "7", "1e-7", "12345678901", "9007199254740993", "0.1234567891"])
    )

    def member(kind):
        value = chance.choice([*(given for given, _ in VALUES[kind]), *numbers * 2])
        written = row(value)[1:-1]
        return (
            f'"pairs": [{{"key": "{kind}", {written}}}]'
            if chance.random() < 0.3
            else f'"{kind}"{written[7:]}'
        )

    rows = [f"{{{member(chance.choice(list(VALUES)))}}}" for _ in range(40)]
    shown = ", ".join([*(f'"{name}"' for name in columns), "_reject"])
    alone = [read(sandbox, "own", jsonl(line)).select(shown)[0] for line in rows]
    together = read(sandbox, "own", jsonl(*rows)).select(shown)
    assert list(zip(rows, together, strict=True)) == list(zip(rows, alone, strict=True))


def test_a_default_fills_in_where_no_field_gives_a_value(sandbox):
    declare(sandbox, {"type": "integer", "default": 5})
    assert read(sandbox, "own", jsonl(row(1), row(None), row("n/a"), {})).values("value") == [1, 5, 5, 5]


def test_joined_fields_stay_apart(sandbox):
    declare(sandbox, {"join": ["a", ["b", "c"]]})
    rows = [{"a": "1|2", "b": 3}, {"a": 1, "b": "2|3"}, {"c": 1}, {"a": "x" * 99}, {}]
    first, second, third, long, none = read(sandbox, "own", jsonl(*rows)).values("value")
    assert (first, second, third, len(long), none) == ("1%7C2|3", "1|2%7C3", "|1", 32, None)


def test_a_tombstone_may_be_a_time_and_needs_only_its_key(sandbox):
    columns = {"deleted": {"from": "deleted_at"}}
    sandbox.configure(sources={"users": {"columns": columns, "required": ["email"]}})
    given = ["2026-05-14 10:00:00", 1778752800000, "1970-01-01T00:00:00Z", None]
    found = read(sandbox, "users", jsonl(*({"_id": "a", "deleted_at": value} for value in given)))
    assert found.select("deleted, _reject") == [(True, None)] * 2 + [
        (v, "email: missing") for v in (False, None)
    ]


def test_a_table_with_no_header_or_quoting_is_read_by_position(sandbox):
    sandbox.configure(sources={"profiles": {"header": ["_id", "name", "other"], "quotes": False}})
    assert read(sandbox, "profiles", '1\t"a\tb"\n2\tname\t\n').good("id, name") == [
        ("1", '"a'),
        ("2", "name"),
    ]
    assert read(sandbox, "profiles", 'name,_id\n"a,b",1\n').good("id, name") == [("1", "a,b")]
