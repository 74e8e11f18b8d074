"""A Slack incoming webhook."""

from typing import Any

import requests

from headrace_resources.errors import HeadraceError

_TIMEOUT_SECONDS = 10


def post(webhook: str, message: dict[str, Any]) -> None:
    """Its errors never hold the URL, which is a secret."""
    try:
        status = requests.post(
            webhook, json=message, timeout=_TIMEOUT_SECONDS, allow_redirects=False
        ).status_code
    except (requests.RequestException, ValueError) as error:
        raise HeadraceError(f"the Slack webhook cannot be reached ({type(error).__name__}).") from None
    if not 200 <= status < 300:
        raise HeadraceError(f"the Slack webhook answered with status {status}.")
