"""The rules that only events have."""

import pytest

from headrace_resources.errors import BadFileError
from support.projects import jsonl, view
from support.reading import read


def test_placeholders_are_missing_ids_except_in_a_key(sandbox):
    ids = ["NULL", " undefined ", "[object Object]", "00000000-0000-0000-0000-000000000000", "0"]
    found = read(sandbox, "events", jsonl(*(view(id, "10:00", userId=id, previousId=id) for id in ids)))
    assert found.good("anonymous_id, user_id, previous_id") == [(None,) * 3] * 4 + [("0",) * 3]
    assert found.parsed.profile["sessionless"] == 4
    assert read(sandbox, "users", jsonl({"_id": "guest"})).values("id") == ["guest"]
    order = jsonl({"id": "1", "user_id": "Guest"}, {"id": "2", "user_id": "N/A"})
    assert read(sandbox, "transactions", order).values("user_id") == [None, "N/A"]
    sandbox.configure(sources={"transactions": {"placeholder_ids": ["n/a"]}})
    assert read(sandbox, "transactions", order).values("user_id") == ["Guest", None]


def test_a_file_fails_only_if_no_row_has_a_visitor(sandbox):
    with pytest.raises(BadFileError, match="no row has a visitor"):
        read(sandbox, "events", jsonl(view("null", "10:00"), view("", "10:00", previousId="p")))
    inactive = view("", "10:00", userId="u", context={"active": False})
    assert read(sandbox, "events", jsonl(inactive)).parsed.profile["sessionless"] == 1
    alias = view("", "10:00", type="alias", previousId="p")
    assert read(sandbox, "events", jsonl(alias)).parsed.profile["sessionless"] == 0


def test_events_with_no_id_differ_by_when_they_were_received_if_that_is_their_only_time(sandbox):
    rows = [{"anonymousId": "a", "receivedAt": f"2026-05-0{day}T10:00:00Z"} for day in (4, 4, 9)]
    first, copy, other = read(sandbox, "events", jsonl(*rows)).values("message_id")
    assert first == copy != other
