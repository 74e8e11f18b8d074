"""A real daemon against moto: upload, message, ledger, run, table."""

import json
import random
import threading
from collections import Counter

import pytest
from werkzeug.wrappers import Response

from headrace_resources.ledger import Status
from support.aws import operation
from support.daemon import Daemon, is_idle
from support.notifications import direct, through_eventbridge, through_sns
from support.projects import EVENTS_ONLY, jsonl, view

DAY = "events/sg/2026-03-02/"
NO_SCHEDULES = {"catch_up": None, "verify": None, "clean_up": None}


def without_listing(bucket):
    """The bucket lists as empty, so only a message can bring a file in."""
    return lambda request: request.path.rstrip("/") == f"/{bucket}" and Response("<ListBucketResult/>")


def settled(daemon, files):
    ledger = daemon.sandbox.project.ledger
    daemon.wait_for(lambda: len(list(ledger.with_status(Status.SUCCESS))) == files, f"{files} ingested files")
    daemon.wait_for(lambda: is_idle(daemon.sandbox), "the last update")


def visitors(sandbox):
    return [row[0] for row in sandbox.rows("select visitor_id from marts.sessions order by 1")]


class Trap:
    """Lets one receive take two messages, and then never answers the look at one file."""

    def __init__(self, path):
        self.path = path
        self.receiving, self.both_sent, self.sprung, self.over = (threading.Event() for _ in range(4))

    def __call__(self, request):
        if operation(request) == "ReceiveMessage":
            self.receiving.set()
            self.both_sent.wait()
        elif request.method == "HEAD" and request.path.endswith(self.path):
            self.sprung.set()
            self.over.wait()


def test_files_reach_the_tables_through_a_kill_with_ledger_and_lake_on_aws(cloud, sandbox):
    landing, lake = cloud.bucket(), cloud.bucket()
    queue, dead_letters = cloud.queue(visibility=20, receives=2)
    sandbox.configure(
        landing=f"s3://{landing}/in",
        lake=f"s3://{lake}/lake",
        ledger=cloud.ledger(),
        queue_url=queue,
        schedules=NO_SCHEDULES,
        **EVENTS_ONLY,
    )
    ledger, calls = sandbox.project.ledger, Counter()

    def upload(name, visitor):
        cloud.upload(landing, f"in/{DAY}{name}", jsonl(view(visitor, "10:00")))

    upload("before the queue", "listed")
    cloud.notify(landing, queue)
    with cloud.hooked(lambda request: calls.update([operation(request)])), Daemon(sandbox) as daemon:
        daemon.wait_for(lambda: ledger.get(DAY + "before the queue"), "the first listing")
        daemon.wait_for(lambda: cloud.queue_length(queue) == 0, "S3's test event to be taken")
        with cloud.hooked(without_listing(landing)):
            trap = Trap("unrecorded")
            with cloud.hooked(trap):
                daemon.wait_for(trap.receiving.is_set, "a receive")
                upload("recorded a+b", "old")
                upload("unrecorded", "unrecorded")
                trap.both_sent.set()
                daemon.wait_for(lambda: trap.sprung.is_set() and ledger.get(DAY + "recorded a+b"), "the trap")
                daemon.kill()
                trap.over.set()
            assert (ledger.get(DAY + "unrecorded"), cloud.queue_length(queue)) == (None, 2)

            cloud.client("sqs").send_message(QueueUrl=queue, MessageBody="junk")
            daemon.start()
            settled(daemon, 3)
            assert visitors(sandbox) == ["listed", "old", "unrecorded"]

            upload("recorded a+b", "rewritten")
            cloud.client("s3").delete_object(Bucket=landing, Key=f"in/{DAY}unrecorded")
            daemon.wait_for(lambda: cloud.queue_length(queue) == 0, "an empty queue")
            settled(daemon, 3)

    assert visitors(sandbox) == ["listed", "rewritten", "unrecorded"]
    assert ledger.get(DAY + "unrecorded").deleted
    dead = cloud.client("sqs").receive_message(QueueUrl=dead_letters, MaxNumberOfMessages=10)["Messages"]
    assert [message["Body"] for message in dead] == ["junk"]
    assert calls["Query"] and not calls["Scan"]
    in_lake = {entry.path for entry in sandbox.project.lake.list()}
    assert {job.good.key for job in ledger.between()} <= in_lake
    shown = json.loads(sandbox.cli("jobs", "--format", "json").stdout)
    assert [(job["status"], job["rows"]) for job in shown] == [("SUCCESS", 1)] * 3


@pytest.mark.long
def test_2000_files_with_repeated_and_shuffled_messages_are_each_loaded_once(cloud, sandbox):
    landing, (queue, dead_letters) = cloud.bucket(), cloud.queue(visibility=120)
    sandbox.configure(landing=f"s3://{landing}", queue_url=queue, schedules=NO_SCHEDULES, **EVENTS_ONLY)
    chance = random.Random(3)
    keys = [f"events/{chance.choice(['sg', 'au'])}/2026-03-02/{number}.jsonl" for number in range(2000)]
    for key in keys:
        cloud.upload(landing, key, jsonl(view(key, "10:00")))
    named = keys + chance.choices(keys, k=600)
    chance.shuffle(named)
    bodies = [chance.choice([direct, through_sns, through_eventbridge])(landing, key) for key in named]
    downloads = []

    def feed_and_count(request):
        # Messages are sent as they are asked for, because moto slows down with the length of a queue.
        if operation(request) == "ReceiveMessage" and bodies:
            entries = [{"Id": str(number), "MessageBody": bodies.pop()} for number in range(10)]
            cloud.client("sqs").send_message_batch(QueueUrl=queue, Entries=entries)
        if request.method == "GET" and request.path.startswith(f"/{landing}/events/"):
            downloads.append(request.path.removeprefix(f"/{landing}/"))

    with cloud.hooked(without_listing(landing)), cloud.hooked(feed_and_count), Daemon(sandbox) as daemon:
        daemon.wait_for(lambda: not bodies and cloud.queue_length(queue) == 0, "an empty queue")
        settled(daemon, len(keys))

    assert sorted(downloads) == visitors(sandbox) == sorted(keys)
    raw = "select _path from raw.events_sg union all select _path from raw.events_au order by 1"
    assert [path for (path,) in sandbox.rows(raw)] == sorted(keys)
    assert cloud.queue_length(dead_letters) == 0
