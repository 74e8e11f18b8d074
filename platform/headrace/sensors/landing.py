"""The ticks that move news of landing into the ledger. They request no runs."""

import time

from dagster import SensorEvaluationContext, SensorResult
from pydantic import BaseModel

from headrace.sensors.current import WORK_SECONDS
from headrace_assets import stages
from headrace_assets.lake.sweeping import sweep
from headrace_resources.digests import digest
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project

_REST_WITH_QUEUE_SECONDS = 900
_REST_ON_S3_SECONDS = 30
# However large landing grows, listing it takes a quarter of the time at most.
_REST_FOR_EACH_SECOND_OF_WORK = 3
# Ticks this far apart mean that the daemon or the sensor was stopped.
_DOWNTIME_SECONDS = 60


class Listing(BaseModel):
    """The cursor. Losing it only starts the listing again."""

    settings: str = ""
    after: str = ""
    worked_seconds: float = 0
    rest_until: float = 0


def is_on_s3(project: Project) -> bool:
    return project.config.landing.startswith("s3://")


def _rest_seconds(project: Project, worked_seconds: float) -> float:
    if (chosen := project.config.sensors.reconcile_seconds) is not None:
        return chosen
    on_s3 = _REST_WITH_QUEUE_SECONDS if project.config.queue_url else _REST_ON_S3_SECONDS
    return max(on_s3 if is_on_s3(project) else 0, worked_seconds * _REST_FOR_EACH_SECOND_OF_WORK)


def reconcile_tick(project: Project, context: SensorEvaluationContext) -> SensorResult:
    began = time.time()
    listing = Listing.model_validate_json(context.cursor or "{}")
    if listing.settings != (settings := digest(project.config.model_dump())):
        listing = Listing(settings=settings)
    was_stopped = began - (context.last_tick_completion_time or began) > _DOWNTIME_SECONDS
    if began < listing.rest_until and not was_stopped:
        return SensorResult(skip_reason=f"The next listing is in {listing.rest_until - began:.0f} seconds.")

    # An object on S3 appears whole.
    settle_seconds = 0 if is_on_s3(project) else project.config.sensors.settle_seconds
    swept = sweep(stages.scanner(project, settle_seconds), listing.after, WORK_SECONDS)
    worked = listing.worked_seconds + time.time() - began
    summary = f"{swept.scan.queued} files queued, {swept.scan.deleted} deleted."
    if unmatched := swept.scan.unmatched:
        summary += f" {len(unmatched)} match no source, such as {unmatched[0]}."
    if swept.stopped_at:
        listing = Listing(settings=settings, after=swept.stopped_at, worked_seconds=worked)
        summary += f" The listing goes on after {swept.stopped_at}."
    else:
        listing = Listing(settings=settings, rest_until=time.time() + _rest_seconds(project, worked))
    return SensorResult(skip_reason=summary, cursor=listing.model_dump_json())


def queue_tick(project: Project, context: SensorEvaluationContext) -> SensorResult:
    # Only a project with a queue pays for boto3.
    from headrace_assets.lake.queue import drain
    from headrace_resources.queue import Queue

    if not project.config.queue_url:
        return SensorResult(skip_reason="No queue_url is set.")
    drained = drain(Queue(project.config.queue_url), stages.scanner(project), WORK_SECONDS)
    for junk in drained.junk:
        context.log.warning("Left for the dead-letter queue: %s", junk)
    if drained.errors:
        raise HeadraceError(f"{len(drained.errors)} messages stay in the queue: {drained.errors[0]}")
    summary = f"{drained.messages} messages changed {drained.changed} jobs; {len(drained.junk)} were junk."
    return SensorResult(skip_reason=summary)
