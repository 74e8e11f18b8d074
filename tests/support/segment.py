"""Segment's batch API on loopback. Like the real one, it answers 200 to most faults and drops the events."""

import base64
import json
import threading
import time
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WRITE_KEY = "s3cret-write-key"
REQUEST_BYTES, EVENT_BYTES, EVENTS = 500 * 1024, 32 * 1024, 2500


class Segment:
    def __init__(self):
        self.url, self.calls, self.dropped, self.requests = "", [], 0, []
        self.profiles, self._ids = {}, set()
        # Status and headers for the next requests. A status of None takes the events and then hangs up.
        self.answers = []
        self.is_down = False

    @property
    def held(self):
        """The users who have a trait that is not null."""
        return {user: t for user, t in self.profiles.items() if any(v is not None for v in t.values())}

    def take(self, path, authorization, body):
        self.requests.append(time.monotonic())
        status, headers = (503, {}) if self.is_down else self.answers.pop(0) if self.answers else (200, {})
        if status not in (200, None):
            return status, headers
        if path != "/v1/batch" or len(body) > REQUEST_BYTES:
            return 400, {}
        batch = json.loads(body, parse_float=Decimal)["batch"]
        is_known = authorization == "Basic " + base64.b64encode(f"{WRITE_KEY}:".encode()).decode()
        for call in batch:
            size = len(json.dumps(call, default=str, separators=(",", ":"), ensure_ascii=False).encode())
            is_valid = call["type"] == "identify" and call.get("userId") and len(call["messageId"]) < 100
            if not (is_known and is_valid) or len(batch) > EVENTS or size > EVENT_BYTES:
                self.dropped += 1
            elif call["messageId"] not in self._ids:
                self._ids.add(call["messageId"])
                self.calls.append(call)
                self.profiles.setdefault(call["userId"], {}).update(call["traits"])
        return status, headers


@contextmanager
def segment():
    mock = Segment()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(size := int(self.headers["Content-Length"]))
            if len(body) < size:
                return
            status, headers = mock.take(self.path, self.headers["Authorization"], body)
            if status:
                self.send_response(status)
                for name, value in {"Content-Length": "0", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield mock
        finally:
            server.shutdown()
