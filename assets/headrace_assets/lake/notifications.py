"""Reads S3 notifications. They repeat and come in any order, so all they tell is which object to look at."""

import json
from typing import Any
from urllib.parse import unquote_plus

_MAX_KEY_BYTES = 1024


class JunkError(Exception):
    """The message is not a notification about the landing bucket."""


def _objects(message: Any) -> list[tuple[str, str]]:
    if message.get("Type") == "Notification":  # SNS carries the notification as text.
        return _objects(json.loads(message["Message"]))
    if message.get("Event") == "s3:TestEvent":
        return []
    if message.get("source") == "aws.s3":
        bucket, key = message["detail"]["bucket"]["name"], message["detail"]["object"]["key"]
        # AWS does not say whether EventBridge encodes the key. Looking at both costs nothing but a request.
        return [(bucket, key), (bucket, unquote_plus(key))]
    places = [record["s3"] for record in message["Records"]]
    return [(place["bucket"]["name"], unquote_plus(place["object"]["key"])) for place in places]


def notified_paths(body: str, bucket: str, prefix: str) -> set[str]:
    """The landing paths that a message names. Objects outside the prefix are none of our business."""
    try:
        objects = _objects(json.loads(body))
        if not all(0 < len(key.encode()) <= _MAX_KEY_BYTES for _, key in objects):
            raise JunkError("it names a key that S3 cannot hold")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise JunkError("it is not an S3 notification") from None
    ours = [key for name, key in objects if name == bucket]
    if objects and not ours:
        raise JunkError(f"it is about another bucket than {bucket}")
    return {key.removeprefix(prefix) for key in ours if key.startswith(prefix)}
