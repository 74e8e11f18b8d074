"""Checks a MongoDB feed: the connection, the user's role, and how far back the oplog reaches."""

from collections.abc import Iterator

from headrace_resources.config.live import MongoSettings
from headrace_resources.databases import StreamLostError
from headrace_resources.mongodb import opened

_WINDOW_HOURS = 24


def collection_problems(settings: MongoSettings) -> Iterator[str]:
    with opened(settings.uri, settings.database, settings.collection) as collection:
        next(collection.batches(limit=1), None)
        if writes := (collection.allowed_actions() or set()) & {
            "insert",
            "update",
            "remove",
            "dropCollection",
        }:
            yield f"its user may also {', '.join(sorted(writes))}; give one that has only the `read` role"
        if collection.describe().has_stream:
            # The `read` role cannot see the oplog, but can try to resume that long ago.
            now = collection.now()
            try:
                next(collection.changes(now - (_WINDOW_HOURS * 3600 << 32), until=0))
            except StreamLostError:
                yield (
                    f"the oplog holds under {_WINDOW_HOURS} hours, so a stop of a day would cost a new "
                    "snapshot; raise minRetentionHours with replSetResizeOplog"
                )
