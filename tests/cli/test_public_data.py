"""Real clickstreams: OTTO's shop logs (CC-BY-4.0, by OTTO) and Snowplow's sample (Apache-2.0, by Snowplow).

They are not in the repository. PUBLIC_DATA names the folder that holds them.
"""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("PUBLIC_DATA", "absent"))
COUNTS = "select sum(event_count), count(distinct visitor_id), count(*) from marts.sessions"
OTHERS_OFF = dict.fromkeys(["payment_events", "users", "profiles", "wallets", "referrals"], False)

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="PUBLIC_DATA names no folder")


def test_otto(sandbox):
    for file in (DATA / "otto").rglob("*.jsonl"):
        sandbox.land(file.relative_to(DATA / "otto"), file.read_bytes())
    for settings, sessions in [
        ({"sources": OTHERS_OFF}, 145),
        ({"countries": {"sg": "Europe/Berlin"}}, 146),
        ({"sessions": {"split_at_midnight": False}}, 144),
    ]:
        sandbox.configure(**settings)
        sandbox.update()
        assert sandbox.rows(COUNTS) == [(862, 20, sessions)]


def test_snowplow_by_its_preset(sandbox):
    # The sample's user_id holds test labels, not people.
    events = {"preset": "snowplow", "columns": {"user_id": {"from": "no_such_field"}}}
    sandbox.configure(sources={"events": events} | OTHERS_OFF)
    sandbox.land("events/au/2021-03-03/web.csv", (DATA / "snowplow_web_events.csv").read_bytes())
    sandbox.update()
    assert sandbox.rows("select count(*) from raw.rejects") == [(0,)]
    # One event has only a network_userid.
    assert sandbox.rows(COUNTS)[0][:2] == (157, 43)
