"""Says why a finished `ingest` run ended, and what that costs each file that it left."""

from dataclasses import replace

from dagster import DagsterInstance, DagsterRun, DagsterRunStatus

from headrace.launcher import internals, tags
from headrace.launcher.tags import Outcome
from headrace.launcher.tasks import Task, says
from headrace_assets.lake import leases
from headrace_resources.ledger import Job
from headrace_resources.ledger.owners import run_of


def outcome_of(instance: DagsterInstance, run: DagsterRun, task: Task | None) -> Outcome:
    if run.status is DagsterRunStatus.SUCCESS:
        return Outcome.DONE
    if run.status is DagsterRunStatus.CANCELED:
        return Outcome.CANCELLED
    failure, reason = internals.failure_reason(run), task.reason if task else ""
    if task and task.was_reclaimed:
        return Outcome.INTERRUPTED
    # The kernel kills only the largest process, so the run outlives its step and ECS may see nothing.
    if says(reason, "out of memory") or internals.step_was_killed(instance, run):
        return Outcome.OUT_OF_MEMORY
    # A task that waits for an EC2 instance stays PROVISIONING until Dagster gives up on it.
    never_started = tags.is_remote(run) and failure == internals.START_TIMEOUT
    if never_started or says(reason, "no capacity", "over quota"):
        return Outcome.NO_CAPACITY
    if (task and task.was_killed) or failure == internals.TERMINATED:
        return Outcome.INTERRUPTED
    return Outcome.FAILED


def freed(
    jobs: list[Job], run: DagsterRun, outcome: Outcome, reason: str, spot_interruptions: int
) -> list[Job]:
    """The run's unfinished jobs, as they go back to the ledger.

    Lack of room and Spot's interruptions cost no attempt. Any other ending costs one: of the files that the
    worker had in hand, or of all if it had none.
    """
    in_hand = {job.path for job in jobs if run_of(job.owner) == run.run_id}
    on_spot = tags.has_task(run) and run.tags[tags.IS_SPOT] == "true"
    ending = f"run {run.run_id[:8]} ended as {outcome}{reason and ': '}{reason}"

    def settled(job: Job) -> Job:
        spared = leases.interrupted(job) if job.path in in_hand else job
        if outcome is Outcome.CANCELLED:
            return leases.failed(spared, "its run was cancelled; `headrace retry` queues it", retryable=True)
        if outcome is Outcome.NO_CAPACITY:
            return replace(spared, interruptions=max(job.interruptions, spot_interruptions * on_spot))
        if outcome is Outcome.INTERRUPTED and on_spot:
            return replace(spared, interruptions=job.interruptions + 1)
        if outcome is Outcome.OUT_OF_MEMORY and not job.outgrown_gib:
            memory_mib = int(run.tags[tags.MEMORY_MIB]) if tags.is_remote(run) else 0
            job = replace(job, outgrown_gib=memory_mib // 1024)
        if in_hand and job.path not in in_hand:
            return job
        return leases.lost(job, ending, was_claimed=job.path in in_hand)

    return [settled(job) for job in jobs if job.path in in_hand or leases.is_claimable(job)]
