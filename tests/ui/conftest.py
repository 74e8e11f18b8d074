import shutil
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support.projects import Sandbox, view

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    # Also stops what no route sees, such as a worker's requests and web sockets.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_WAIT_MILLISECONDS = 180_000


@pytest.fixture
def page(tmp_path):
    """Reaches only 127.0.0.1. `refused` has what else it asked for, `errors` what its scripts threw."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        page = browser.new_page(viewport={"width": 1600, "height": 1000}, timezone_id="UTC")
        page.set_default_timeout(_WAIT_MILLISECONDS)
        expect.set_options(timeout=_WAIT_MILLISECONDS)
        page.refused, page.errors = [], []

        def refuse(route):
            page.refused.append(route.request.url)
            route.abort()

        page.context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), refuse)
        page.on("pageerror", lambda error: page.errors.append(error.message))
        yield page
        page.screenshot(path=tmp_path / "last.png")
        browser.close()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """One project for the whole suite, so that dbt parses it once."""
    off = ["payment_events", "users", "profiles", "wallets", "referrals"]
    shop = Sandbox(
        tmp_path_factory.mktemp("shop"),
        sources=dict.fromkeys(off, False),
        # The newest data is 24 to 48 hours old, by the time of day.
        alerts={"check_seconds": 1, "stale_after_hours": 20},
        schedules={"catch_up": None, "verify": None, "clean_up": None},
    )
    shop.days = [f"{datetime.now(UTC) - timedelta(days=ago):%Y-%m-%d}" for ago in (5, 4, 3, 2, 1)]
    for day in shop.days[1:4]:
        shop.land(f"events/sg/{day}/a.jsonl", view("visitor", f"{day}T03:00:00Z"))
    shop.land(f"events/au/{shop.days[1]}/a.jsonl", b'{"messageId": "cut sho')
    return shop
