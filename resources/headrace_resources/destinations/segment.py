"""Segment's batch API, or one that speaks it. Each row is an identify call."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from urllib.parse import urlsplit

import orjson
import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from headrace_resources.config.exports import SegmentSettings
from headrace_resources.destinations import Changes, Destination, RetryLaterError, Row
from headrace_resources.digests import digest
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import notify

# Past the last two, Segment answers 200 and drops events. A KB may mean 1,000 bytes.
_REQUEST_BYTES, _EVENT_BYTES, _EVENTS = 500_000, 32_000, 2_500
_TRIES, _TRIES_WHEN_TOLD_TO_WAIT = 4, 20
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS, _TIMEOUT_SECONDS = 0.5, 60, 30


def _plain(value: object) -> object:
    return orjson.Fragment(f"{value:f}") if isinstance(value, Decimal) else str(value)


def _asked_wait(response: requests.Response) -> float | None:
    with suppress(KeyError, InvalidHeader):
        text = response.headers["Retry-After"]
        return float(text) if text.replace(".", "", 1).isdecimal() else Retry().parse_retry_after(text)
    return None


class Segment(Destination):
    rows_per_call = 10_000

    def __init__(self, settings: SegmentSettings) -> None:
        self.key, self._write_key = [settings.user_id], settings.write_key
        self._url = f"{settings.endpoint.rstrip('/').removesuffix('/v1/batch')}/v1/batch"
        self._host = urlsplit(self._url).netloc.rpartition("@")[2]
        self._events_per_second = settings.events_per_second
        # On the monotonic clock: when the next request may go.
        self._next_request_at = 0.0

    @property
    def place(self) -> str:
        return f"the source {digest(self._write_key)[:8]} at {self._host}"

    def _event(self, changes: Changes, user: object, traits: Row) -> bytes:
        event = {
            "type": "identify",
            "userId": str(user),
            "traits": traits,
            # Segment drops a repeated id, so a retry must keep it and a later change must not.
            "messageId": hashlib.sha256(f"{changes.id}:{user}".encode()).hexdigest(),
            # The person did nothing, so the call starts no session when it comes back as an event.
            "context": {"active": False, "library": {"name": "headrace"}},
        }
        return orjson.dumps(event, _plain, orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z | orjson.OPT_NON_STR_KEYS)

    def _events(self, changes: Changes) -> Iterator[bytes]:
        [user] = self.key
        names = [name for name in changes.columns if name != user]
        former = dict.fromkeys(changes.former_columns)
        for row in changes.deleted_keys():
            # A user whose id alone is too long was never sent.
            if len(event := self._event(changes, row[user], dict.fromkeys(names) | former)) <= _EVENT_BYTES:
                yield event
        for place, row in enumerate(changes.upserted_rows()):
            event = self._event(changes, row[user], {name: row[name] for name in names} | former)
            if len(event) > _EVENT_BYTES:
                changes.reject(place, "Segment takes 32 KB for a call; export fewer or shorter columns")
            else:
                yield event

    def _bodies(self, events: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
        """Each request's body and how many events it has, which is at most one second's worth."""
        most_events = min(_EVENTS, self._events_per_second)
        start, end = b'{"writeKey":' + orjson.dumps(self._write_key) + b',"batch":[', b"]}"
        batch: list[bytes] = []
        size = empty = len(start + end)
        for event in events:
            if len(batch) == most_events or size + len(event) + 1 > _REQUEST_BYTES:
                yield start + b",".join(batch) + end, len(batch)
                batch, size = [], empty
            batch.append(event)
            size += len(event) + 1
        if batch:
            yield start + b",".join(batch) + end, len(batch)

    def _keep_pace(self, events: int) -> None:
        time.sleep(max(self._next_request_at - time.monotonic(), 0))
        self._next_request_at = time.monotonic() + events / self._events_per_second

    def _post(self, session: requests.Session, body: bytes, events: int) -> None:
        failures = 0
        for tries in range(1, _TRIES_WHEN_TOLD_TO_WAIT + 1):
            asked = None
            self._keep_pace(events)
            try:
                # A redirect would be followed by a GET with no events.
                response = session.post(self._url, body, timeout=_TIMEOUT_SECONDS, allow_redirects=False)
            except requests.RequestException as error:
                problem = f"{self._host} cannot be reached ({type(error).__name__})"
            else:
                status, asked = response.status_code, _asked_wait(response)
                if 200 <= status < 300:
                    return
                problem = f"{self._host} answered {status}"
                if status < 500 and status not in (408, 429):
                    raise HeadraceError(f"{problem}; check write_key and endpoint")
            if asked is None and (failures := failures + 1) == _TRIES:
                break
            if asked is not None and (asked > _LONGEST_WAIT_SECONDS or tries == _TRIES_WHEN_TOLD_TO_WAIT):
                raise RetryLaterError(f"{problem}, and asks for a pause of {asked:,.0f} s", asked)
            notify(f"{problem}; trying again", passing=True)
            time.sleep(_FIRST_WAIT_SECONDS * 2 ** (failures - 1) if asked is None else asked)
        raise HeadraceError(problem)

    def send(self, changes: Changes) -> None:
        with requests.Session() as session:
            session.auth = self._write_key, ""
            session.headers["Content-Type"] = "application/json"
            for body, events in self._bodies(self._events(changes)):
                self._post(session, body, events)
