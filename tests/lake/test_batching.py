from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from headrace_assets.lake.batching import Size, after_serving, batches, quiet_jobs
from headrace_resources.ledger import Job


def jobs(country, *sizes, at=0):
    return [
        Job(f"{country}/{number:05}", "events", country, "2026-03-02", size=size, queued_at=at)
        for number, size in enumerate(sizes)
    ]


def countries(batch):
    return Counter(job.country for job in batch)


def test_a_thousand_small_files_are_two_batches():
    assert [len(batch) for batch in batches(jobs("sg", *[10] * 1000), Size(2**30, 500), [])] == [500, 500]


def test_a_quiet_country_is_in_the_first_batch_of_a_noisy_one():
    backlog = jobs("sg", *[1] * 1000) + jobs("au", 1, 1, at=99)
    assert countries(next(batches(backlog, Size(100, 10), []))) == {"sg": 8, "au": 2}


def test_countries_of_huge_files_take_turns_at_a_single_worker():
    backlog, served, order = (
        jobs("sg", *[500] * 5) + jobs("au", 500, 500, at=9) + jobs("my", 1, at=99),
        [],
        [],
    )
    while backlog:
        batch = next(batches(backlog, Size(100, 10), served))
        served = after_serving(served, batch)
        backlog = [job for job in backlog if job not in batch]
        order += countries(batch)
    assert order == ["sg", "au", "my", "sg", "au", "sg", "sg", "sg"]


def test_quiet_jobs_are_whole_lanes_within_the_limit():
    backlog = jobs("sg", *[1] * 11) + jobs("au", 30, 30) + jobs("my", 50) + jobs("kr", 5)
    assert countries(quiet_jobs(backlog, Size(100, 10))) == {"kr": 1, "my": 1}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(st.sampled_from(["sg", "au", "my"]), st.lists(st.integers(0, 150), max_size=12)))
def test_every_job_is_packed_once_in_its_lanes_order_and_within_the_limit(sizes):
    backlog = [job for country in sorted(sizes) for job in jobs(country, *sizes[country])]
    packed = list(batches(reversed(backlog), Size(100, 4), []))
    assert sorted((job for batch in packed for job in batch), key=lambda job: job.country) == backlog
    assert all(len(batch) == 1 or Size.of(batch).fits(Size(100, 4)) for batch in packed)
