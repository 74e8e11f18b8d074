"""What is particular to Segment and to files."""

import csv
import hashlib
import time
from decimal import Decimal
from types import SimpleNamespace

import pyarrow.parquet
import pytest

from headrace_assets.exports.records import due_exports
from headrace_resources.destinations import segment as segment_module
from headrace_resources.destinations.segment import Segment
from headrace_resources.errors import HeadraceError, UsageError
from support.aws import Cloud
from support.segment import WRITE_KEY
from support.serving import Marts, items


def send(marts, **options):
    marts.settle()
    return marts.export(**options)


@pytest.fixture
def to_segment(marts, segment):
    def configure(**settings):
        to = {"type": "segment", "write_key": WRITE_KEY, "endpoint": segment.url, "events_per_second": 10**6}
        marts.configure(serve=None, exports={"out": {"model": "items", "to": to} | settings})

    configure()
    return configure


def test_identify_calls(marts, segment, to_segment):
    rows = "select id, user_id, 1234567890123.456789 as money, timestamp '2026-01-02 03:04:05' as seen from "
    marts.build("items", rows + "(values (1, 'ann'), (2, null), (3, ''), (4, 'bob')) as given(id, user_id)")
    to_segment(columns=["user_id", "money", "seen"])
    send(marts)
    traits = {"money": Decimal("1234567890123.456789"), "seen": "2026-01-02T03:04:05Z"}
    assert segment.held == {"ann": traits, "bob": traits}
    assert {call["context"]["active"] for call in segment.calls} == {False}
    marts.change("items", delete="id = 4")
    to_segment(columns=["money"])
    send(marts)
    assert segment.profiles == {"ann": traits | {"seen": None}, "bob": {"money": None, "seen": None}}


@pytest.mark.parametrize(("count", "note"), [(6000, "''"), (60, "repeat('é', 15000)")])
def test_every_size_limit_is_kept(marts, segment, to_segment, count, note):
    marts.build("items", f"select range as id, range::varchar as user_id, {note} as n from range({count})")
    to_segment(columns=["n"])
    send(marts)
    assert (len(segment.held), segment.dropped) == (count, 0)
    assert 2 < len(segment.requests) < 6


def test_events_are_paced_across_calls(marts, segment, monkeypatch):
    to = {"type": "segment", "write_key": WRITE_KEY, "endpoint": segment.url}
    marts.configure(serve=None, exports={"out": {"model": "items", "to": to}})
    marts.build("items", items(900))
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(segment_module, "time", clock)
    monkeypatch.setattr(Segment, "rows_per_call", 500)
    send(marts)
    # 200, 200 and 100, then 200 and 200. Each waits for those before it.
    assert (len(segment.held), len(segment.requests), clock.now) == (900, 5, 3.5)


def test_a_row_that_is_too_large_fails_alone_until_it_is_mended(marts, segment, to_segment, monkeypatch):
    monkeypatch.setattr(Segment, "rows_per_call", 4)
    marts.build("items", f"select * replace (repeat('x', if(id = 6, 33000, 1)) as note) from ({items(10)})")
    for _ in range(2):
        with pytest.raises(HeadraceError, match="1 rows were not sent: Segment takes 32 KB"):
            send(marts)
        assert (len(segment.calls), segment.dropped) == (9, 0)
    marts.change("items", items(1, 6))
    assert send(marts).upserts == 1
    assert len(segment.held) == 10


def test_retries_obey_retry_after_and_repeat_nothing(marts, segment, to_segment):
    marts.build("items", items(3))
    segment.answers = [(429, {"Retry-After": "1"}), (503, {}), (None, {})]
    send(marts)
    assert len(segment.requests) == 4
    assert segment.requests[1] - segment.requests[0] >= 1
    assert len(segment.calls) == 3
    for salt in (1, 0):  # Segment would drop the return to an earlier value if it had that one's id.
        marts.change("items", items(1, salt=salt))
        send(marts)
    assert segment.held["user-0"]["note"] == "note 0"


def test_a_long_pause_is_kept_across_runs(marts, segment, to_segment, monkeypatch):
    monkeypatch.setattr(Segment, "rows_per_call", 2)
    marts.build("items", items(5))
    segment.answers = [(200, {}), (429, {"Retry-After": "3600"})]
    for message in ("asks for a pause of 3,600 s", "has asked for a pause"):
        with pytest.raises(HeadraceError, match=message):
            send(marts)
    assert len(segment.requests) == 2
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert due_exports(marts.project.exports, marts.project.ledger, is_unattended=True)
    assert send(marts).upserts == 3


@pytest.mark.parametrize("answer", [(401, {}), (302, {"Location": "/elsewhere"})])
def test_a_refusal_is_not_tried_again(marts, segment, to_segment, answer):
    marts.build("items", items(1))
    segment.answers = [answer]
    with pytest.raises(HeadraceError, match=f"answered {answer[0]}") as error:
        send(marts)
    assert WRITE_KEY not in str(error.value)
    assert len(segment.requests) == 1


def to_files(marts, columns=None, path="out", **to):
    export = {"model": "items", "columns": columns, "to": {"type": "files", "path": path} | to}
    marts.configure(serve=None, exports={"out": export})


def written(marts):
    with (marts.root / "out/out.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_file_is_replaced_only_when_its_rows_change(marts):
    to_files(marts, ["score"])
    marts.build("items", items(0))
    send(marts)
    file = marts.root / "out/out.parquet"
    assert pyarrow.parquet.read_table(file).to_pydict() == {"score": []}
    marts.change("items", items(20))
    send(marts)
    before = file.stat().st_ino
    marts.change("items", "select * replace ('other' as note) from marts.items")
    send(marts)
    assert file.stat().st_ino == before
    marts.build("items", "select id::varchar as id, 'n' || score as score from marts.items where id > 0")
    send(marts)
    found = pyarrow.parquet.read_table(file)["score"].to_pylist()
    assert sorted(found) == [score for (score,) in marts.rows("select score from marts.items order by 1")]
    assert [path.name for path in file.parent.iterdir()] == ["out.parquet"]


def test_csv_holds_no_formula(marts):
    texts = ["=A1", " @x", "-2+cmd", "+65 9123-4567", "-1.5", "a\nb", "plain"]
    marts.build("items", f"select unnest({texts}) as id, -1 as n".replace("\\n", "\n"))
    for escape, expected in [(True, ["'=A1", "' @x", "'-2+cmd", *texts[3:]]), (False, texts)]:
        to_files(marts, format="csv", escape_formulas=escape)
        send(marts)
        assert sorted(row["id"] for row in written(marts)) == sorted(expected)


def test_each_audience_follows_its_own_rules(marts):
    marts.build(
        "items",
        """from (values
            (1, ' Jane.Doe+shop@GMail.com ', '+65 9123-4567', ' Mary-Ann', 'O''Neil', 'US', '94043-1351'),
            (2, 'a.b+c@Example.com', '9123 4567', 'Bo', null, 'sg', '1'),
            (3, 'no address', null, null, null, 'sg', null)
        ) as given(id, contact, phone, first_name, last_name, country, zip)""",
    )

    def hashed(*texts):
        return [hashlib.sha256(text.encode()).hexdigest() for text in texts]

    def rows(format):
        to_files(marts, format=format, fields={"email": "contact"})
        send(marts)
        return list(written(marts)[0]), sorted(list(row.values()) for row in written(marts))

    jane = [*hashed("janedoe@gmail.com", "+6591234567", "mary-ann", "o'neil"), "US", "94043-1351"]
    assert rows("google_audience") == (
        ["Email", "Phone", "First Name", "Last Name", "Country", "Zip"],
        sorted([jane, [*hashed("a.b+c@example.com"), "", "", "", "", ""]]),
    )
    jane = hashed("jane.doe+shop@gmail.com", "6591234567", "maryann", "oneil", "94043", "us")
    assert rows("meta_audience") == (
        ["email", "phone", "fn", "ln", "zip", "country"],
        sorted([jane, [*hashed("a.b+c@example.com"), "", *hashed("bo"), "", *hashed("1", "sg")]]),
    )
    to_files(marts, ["id"], format="meta_audience")
    with pytest.raises(UsageError, match="an audience needs the column email"):
        send(marts)


def test_meta_gets_the_code_of_a_us_state(marts):
    places = [
        ("New York", "US"),
        (" CA", "us"),
        ("Texas", None),
        ("Georgia", "mx"),
        ("New South Wales", "au"),
    ]
    rows = ", ".join(
        f"({n}, '{n}@x.example', '{state}', {repr(country) if country else 'null'})"
        for n, (state, country) in enumerate(places)
    )
    marts.build("items", f"from (values {rows}) as given(id, email, state, country)")
    to_files(marts, format="meta_audience")
    send(marts)
    expected = ["ny", "ca", "tx", "georgia", "newsouthwales"]
    assert {row["st"] for row in written(marts)} == {
        hashlib.sha256(text.encode()).hexdigest() for text in expected
    }


def test_on_s3_nothing_of_the_state_is_on_local_disk(tmp_path, monkeypatch):
    with Cloud() as cloud:
        monkeypatch.setenv("AWS_ENDPOINT_URL", cloud.url)
        marts = Marts(tmp_path, lake=f"s3://{cloud.bucket()}", ledger=cloud.ledger())
        to_files(marts, path=(place := f"s3://{cloud.bucket()}/exports"))
        marts.build("items", items(20))
        send(marts)
        marts.change("items", items(1, 50), delete="id = 3")
        assert (sent := send(marts)).upserts == sent.deletes == 1
        with marts.project.store(place).local_copy("out.parquet") as file:
            assert sorted(pyarrow.parquet.read_table(file)["id"].to_pylist()) == [0, 1, 2, *range(4, 20), 50]
    assert {path.name for path in tmp_path.rglob("*.*")} == {"headrace.yaml", "warehouse.duckdb"}
