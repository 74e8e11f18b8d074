"""An SQS queue."""

from typing import Any

from headrace_resources import aws

MESSAGES_A_CALL = 10
Message = dict[str, str]


class Queue:
    def __init__(self, url: str) -> None:
        self._url, self._sqs = url, aws.client("sqs")

    def _call(self, operation: str, **arguments: object) -> Any:
        with aws.explained(self._url):
            return getattr(self._sqs, operation)(QueueUrl=self._url, **arguments)

    def receive(self) -> list[Message]:
        # With no wait SQS asks only some of its servers, and can call a full queue empty.
        found = self._call("receive_message", MaxNumberOfMessages=MESSAGES_A_CALL, WaitTimeSeconds=1)
        return list(found.get("Messages", []))

    def delete(self, messages: list[Message]) -> None:
        """A deletion that fails only makes a repeat."""
        entries = [
            {"Id": str(at), "ReceiptHandle": found["ReceiptHandle"]} for at, found in enumerate(messages)
        ]
        if entries:
            self._call("delete_message_batch", Entries=entries)
