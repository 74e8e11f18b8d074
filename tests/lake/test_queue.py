"""From SQS to the ledger, on moto."""

import json

import pytest

from headrace_assets import stages
from headrace_assets.lake.notifications import JunkError, notified_paths
from headrace_assets.lake.queue import drain
from headrace_resources.errors import HeadraceError
from headrace_resources.queue import Queue
from support.aws import denial
from support.notifications import direct, through_eventbridge, through_sns

DAY = "events/sg/2026-03-02/"
ODD = "a b+c%20é.jsonl"


@pytest.mark.parametrize("form", [direct, through_sns, through_eventbridge])
def test_every_form_names_the_path(form):
    assert ODD in notified_paths(form("bucket", "in/" + ODD), "bucket", "in/")
    assert notified_paths(form("bucket", "inbox/a"), "bucket", "in/") == set()


def test_a_key_is_decoded_once_and_an_eventbridge_key_may_be_encoded():
    assert notified_paths(direct("bucket", "a%20b"), "bucket", "") == {"a%20b"}
    assert notified_paths(through_eventbridge("bucket", "dt%3D1/a+b"), "bucket", "") >= {"dt=1/a b"}


@pytest.mark.parametrize(
    "body",
    [
        *["hello", "null", "[]", "{}", '{"Records": 3}', '{"Records": [{"s3": null}]}', "[" * 100_000],
        json.dumps({"Type": "Notification", "Message": "hello"}),
        through_eventbridge("bucket", 7),
        through_eventbridge("bucket", "\ud800"),
        direct("bucket", "k" * 1025),
        direct("other", "a"),
    ],
    ids=lambda body: body[:24],
)
def test_anything_else_is_junk(body):
    with pytest.raises(JunkError):
        notified_paths(body, "bucket", "")


@pytest.fixture
def bucket(cloud, sandbox):
    name = cloud.bucket()
    sandbox.configure(landing=f"s3://{name}/in")
    return name


def drained_from(sandbox, url):
    return drain(Queue(url), stages.scanner(sandbox.project), 60)


def test_the_object_is_trusted_whatever_the_messages_say(cloud, sandbox, bucket):
    url, _ = cloud.queue(visibility=600)
    cloud.notify(bucket, url)  # This also sends S3's test event.
    for name, content in [(ODD, b"1"), (ODD, b"22"), ("gone", b"1"), (".hidden", b"1")]:
        cloud.upload(bucket, f"in/{DAY}{name}", content)
    ledger = sandbox.project.ledger
    drained_from(sandbox, url)
    cloud.client("s3").delete_object(Bucket=bucket, Key=f"in/{DAY}gone")
    late = [direct(bucket, f"in/{DAY}{ODD}", event="ObjectRemoved:Delete"), direct(bucket, f"in/{DAY}gone")]
    for body in ["junk", *late, direct(bucket, f"in/{DAY}never")]:
        cloud.client("sqs").send_message(QueueUrl=url, MessageBody=body)
    drained = drained_from(sandbox, url)
    assert (drained.messages, drained.changed, len(drained.junk), cloud.queue_length(url)) == (4, 1, 1, 1)
    found = [(job.path, job.size, job.deleted) for job in ledger.between()]
    assert found == [(DAY + ODD, 2, False), (DAY + "gone", 1, True)]


def test_a_message_that_could_not_be_recorded_stays_and_blocks_no_other(cloud, sandbox, bucket):
    url, _ = cloud.queue(visibility=600)
    cloud.notify(bucket, url)
    for name in ["locked", "open"]:
        cloud.upload(bucket, f"in/{DAY}{name}", b"1")
    with cloud.hooked(lambda request: request.path.endswith("locked") and denial()):
        [error] = drained_from(sandbox, url).errors
    assert "locked: access denied" in error
    assert [job.path for job in sandbox.project.ledger.between()] == [DAY + "open"]
    assert cloud.queue_length(url) == 1


def test_a_missing_queue_is_named(cloud, sandbox, bucket):
    with pytest.raises(HeadraceError, match="nowhere: it does not exist"):
        drained_from(sandbox, f"{cloud.url}/123456789012/nowhere")


def test_a_queue_needs_landing_on_s3(cloud, sandbox):
    with pytest.raises(HeadraceError, match="remove queue_url"):
        drained_from(sandbox, f"{cloud.url}/123456789012/queue")
