"""What each worker is estimated to have cost."""

from dataclasses import dataclass
from datetime import UTC, datetime

from dagster import DagsterInstance, DagsterRun, RunsFilter

from headrace.launcher import tags
from headrace.launcher.placement import FREE_DISK_GIB
from headrace.launcher.tags import Outcome
from headrace.run_configs import INGEST_JOB
from headrace.runs import own_runs
from headrace_resources.config.workers import Prices


@dataclass(frozen=True)
class WorkerCost:
    run_id: str
    started_at: datetime
    capacity_provider: str
    is_spot: bool
    vcpus: int
    memory_gib: int
    disk_gib: int
    seconds: float
    outcome: Outcome
    # In US dollars.
    cost: float
    on_demand_cost: float

    @property
    def interruptions(self) -> int:
        return int(self.outcome is Outcome.INTERRUPTED)


def _cost(run: DagsterRun, prices: Prices) -> WorkerCost:
    vcpus, memory_gib = int(run.tags[tags.CPU_UNITS]) // 1024, int(run.tags[tags.MEMORY_MIB]) // 1024
    disk_gib, seconds = int(run.tags[tags.DISK_GIB] or FREE_DISK_GIB), float(run.tags[tags.SECONDS])
    is_spot = run.tags[tags.IS_SPOT] == "true"

    def priced(vcpu_hour: float, memory_gib_hour: float) -> float:
        disk = (disk_gib - FREE_DISK_GIB) * prices.disk_gib_hour
        return (vcpus * vcpu_hour + memory_gib * memory_gib_hour + disk) * seconds / 3600

    on_demand_cost = priced(prices.vcpu_hour, prices.memory_gib_hour)
    return WorkerCost(
        run_id=run.run_id,
        started_at=datetime.fromtimestamp(float(run.tags[tags.LAUNCHED_AT]), UTC),
        capacity_provider=run.tags[tags.PROVIDER],
        is_spot=is_spot,
        vcpus=vcpus,
        memory_gib=memory_gib,
        disk_gib=disk_gib,
        seconds=seconds,
        outcome=Outcome(run.tags[tags.OUTCOME]),
        cost=priced(prices.spot_vcpu_hour, prices.spot_memory_gib_hour) if is_spot else on_demand_cost,
        on_demand_cost=on_demand_cost,
    )


def worker_costs(
    instance: DagsterInstance, prices: Prices, since: datetime | None = None
) -> list[WorkerCost]:
    """The cost of each task that has stopped, oldest first."""
    settled = {tags.OUTCOME: [outcome.value for outcome in Outcome]}
    wanted = RunsFilter(job_name=INGEST_JOB, tags=settled, created_after=since)
    runs = [record.dagster_run for record in reversed(own_runs(instance, wanted))]
    return [_cost(run, prices) for run in runs if tags.has_task(run)]
