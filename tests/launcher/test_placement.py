import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.launcher.placement import place
from headrace_resources.config.workers import WorkerSettings
from headrace_resources.errors import UsageError
from headrace_resources.ledger import Job

MIB, GIB = 2**20, 2**30
WORKERS = {"cluster": "c", "task_definition": "t", "subnets": "a,b", "security_groups": ["g"]}
CLOUD = {"landing": "s3://in", "lake": "s3://lake", "ledger": "dynamodb://jobs"}
SETTINGS = WorkerSettings(**WORKERS)


def job(size, **history):
    return Job("path", "events", "sg", "2026-03-02", size, **history)


def placed(size, **history):
    return place(SETTINGS, [job(size, **history)])


def test_a_light_batch_stays_local():
    assert placed(256 * MIB - 1, interruptions=1) is None


@pytest.mark.parametrize(
    ("size", "expected"), [(256 * MIB, (2, 8, 24)), (GIB, (4, 16, 35)), (500 * GIB, (8, 32, 200))]
)
def test_size_follows_bytes(size, expected):
    worker = placed(size)
    assert (worker.vcpus, worker.memory_gib, worker.disk_gib) == expected


@pytest.mark.parametrize(("counts", "is_spot"), [([0], True), ([1, 1], True), ([0, 2], False)])
def test_the_unluckiest_file_decides_on_spot(counts, is_spot):
    assert place(SETTINGS, [job(GIB, interruptions=count) for count in counts]).is_spot is is_spot


@pytest.mark.parametrize(
    ("killed_at", "expected"), [(0, (2, 8)), (8, (2, 16)), (16, (8, 32)), (120, (16, 120))]
)
def test_memory_doubles_even_when_what_is_left_is_light(killed_at, expected):
    worker = placed(1, outgrown_gib=killed_at)
    assert (worker.vcpus, worker.memory_gib) == expected


def test_a_smaller_worker_keeps_the_memory_that_the_batch_needs():
    worker = placed(GIB, outgrown_gib=8).on_demand().smaller
    assert (worker.is_spot, worker.vcpus, worker.memory_gib, worker.smaller) == (False, 2, 16, None)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.integers(0, 2**42), min_size=1, max_size=20), st.integers(0, 120))
def test_every_size_is_one_that_fargate_offers(sizes, killed_at):
    worker = place(SETTINGS, [job(size, outgrown_gib=killed_at) for size in sizes])
    least, most, step = {2: (4, 16, 1), 4: (8, 30, 1), 8: (16, 60, 4), 16: (32, 120, 8)}[worker.vcpus]
    assert least <= worker.memory_gib <= most
    assert worker.memory_gib % step == 0
    assert 21 <= worker.disk_gib <= 200


def test_settings_take_units_and_joined_lists(sandbox):
    sandbox.configure(**CLOUD, workers=WORKERS | {"heavy_bytes": "1GiB"})
    workers = sandbox.project.config.workers
    assert (workers.heavy_bytes, workers.subnets) == (GIB, ["a", "b"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"landing": "landing"}, "landing: remote workers cannot reach 'landing'"),
        ({"lake": "s3"}, "lake: remote workers cannot reach 's3'"),
        ({"ledger": "jobs.sqlite"}, "ledger: remote workers cannot reach 'jobs.sqlite'; give dynamodb://"),
        ({"workers": WORKERS | {"sizes": [{"vcpus": 3, "memory_gib": 8}]}}, "vcpus must be one of"),
        ({"workers": WORKERS | {"sizes": [{"vcpus": 8, "memory_gib": 18}]}}, "16 to 60 in steps of 4"),
        ({"workers": WORKERS | {"subnets": ""}}, "workers.subnets"),
    ],
)
def test_a_configuration_that_workers_cannot_use_is_refused(sandbox, change, message):
    sandbox.configure(**CLOUD | {"workers": WORKERS} | change)
    with pytest.raises(UsageError, match=message):
        _ = sandbox.project
