"""Alerts as Slack messages."""

from html import escape
from typing import Any

from headrace.alerts.incidents import Alert

# Slack takes 50 blocks in a message, and about one message a second.
ALERTS_PER_POST = 15
_LONGEST_TEXT = 3000
_ICONS = {"Failed": "🔴", "Stale": "🟠", "Recovered": "🟢", "Succeeded": "🟢"}


def _plain(text: str) -> dict[str, Any]:
    """Slack finds no mentions, links or markup in plain text."""
    return {"type": "plain_text", "text": escape(text, quote=False)[:_LONGEST_TEXT], "emoji": False}


def _blocks(alert: Alert, ui_url: str, environment: str) -> list[dict[str, Any]]:
    url = escape(f"{ui_url.rstrip('/')}/{alert.page}", quote=False)
    link = f"<{url}|Open the {'run' if alert.page.startswith('runs/') else 'asset'}>"
    facts = f"Country: {alert.country} · Owner: {alert.owner} · Environment: {environment}"
    return [
        {"type": "header", "text": _plain(f"{_ICONS[alert.state]} {alert.state}: {alert.subject}"[:150])},
        {"type": "section", "text": _plain(alert.cause)},
        {"type": "context", "elements": [_plain(facts), {"type": "mrkdwn", "text": link, "verbatim": True}]},
    ]


def message(alerts: list[Alert], ui_url: str, environment: str) -> dict[str, Any]:
    return {
        # What a notification shows.
        "text": escape("; ".join(f"{alert.state}: {alert.subject}" for alert in alerts), quote=False),
        "blocks": [block for alert in alerts for block in _blocks(alert, ui_url, environment)],
        "mrkdwn": False,
        "unfurl_links": False,
    }
