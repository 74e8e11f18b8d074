"""Moves notifications from SQS into the ledger. A message is deleted only once the ledger has it."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from headrace_assets.lake.notifications import JunkError, notified_paths
from headrace_assets.lake.scanning import Scanner
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.queue import MESSAGES_A_CALL, Message, Queue
from headrace_resources.stores.s3 import S3Store


@dataclass
class Drained:
    messages: int = 0
    changed: int = 0
    # Both kinds stay in the queue, whose redrive policy moves them to the dead-letter queue in the end.
    junk: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def drain(queue: Queue, scanner: Scanner, seconds: float) -> Drained:
    """Stops when the queue is empty, the time is up, or an outage would use up messages' receives."""
    landing, deadline, drained = scanner.landing, time.monotonic() + seconds, Drained()
    if not isinstance(landing, S3Store):
        raise UsageError(
            f"queue_url is set, but landing is the folder {landing.url}; "
            "set landing to s3://bucket/prefix, or remove queue_url"
        )

    def record(message: Message) -> int:
        paths = notified_paths(message["Body"], landing.bucket, landing.prefix)
        return sum(bool(scanner.observe(path)) for path in paths if scanner.router.routes(path))

    while messages := queue.receive():
        with ThreadPoolExecutor(MESSAGES_A_CALL) as pool:
            results = [pool.submit(record, message) for message in messages]
        done = []
        for message, result in zip(messages, results, strict=True):
            try:
                drained.changed += result.result()
                done.append(message)
            except JunkError as error:
                drained.junk.append(f"message {message['MessageId']}: {error}")
            except HeadraceError as error:
                drained.errors.append(str(error))
        queue.delete(done)
        drained.messages += len(done)
        if (drained.errors and not done) or time.monotonic() >= deadline:
            break
    return drained
