"""An asset for each feed. Each is a step of its own, so a server that is down fails only its own."""

import time
from functools import lru_cache

from dagster import (
    AssetCheckEvaluation,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetKey,
    AssetsDefinition,
    AssetSpec,
    multi_asset,
)

from headrace_assets import stages
from headrace_assets.extract.feeds import AUDIT, Feed, feeds, health_of
from headrace_assets.extract.slots import move_slots_on
from headrace_assets.steps import HeadraceResource, Results, evaluation
from headrace_resources.config import Config
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Ledger

_CHECKS = {
    "lag": "Fails while the database is out of reach or far ahead.",
    "fit": "Fails while a record does not fit the source's columns, or two ids read alike.",
}


def feed_checks(feed: Feed, ledger: Ledger) -> list[AssetCheckEvaluation]:
    health = health_of(ledger, feed)
    lag = health.lateness(feed.settings) or health.error
    return [
        evaluation(AssetKey(feed.key), "lag", [lag] if lag else [], is_error=True),
        evaluation(AssetKey(feed.key), "fit", AUDIT.of(feed.name).read(ledger).problems, is_error=True),
    ]


@lru_cache(maxsize=1)
def _start_of(run_id: str) -> float:
    """The time of the run's first step. Its steps all read up to that time, and so read a slot once."""
    return time.time()


def _asset(feed: Feed, owner: str) -> AssetsDefinition:
    spec = AssetSpec(
        feed.key,
        description=f"`{feed.settings.subject}` in {feed.settings.title}: a snapshot once, then its changes.",
        group_name="extract",
        owners=[owner],
        kinds={feed.settings.kind},
        tags={"source": feed.source, "country": feed.country},
    )
    checks = [AssetCheckSpec(name, asset=spec.key, description=text) for name, text in _CHECKS.items()]

    @multi_asset(name="__".join(feed.key), specs=[spec], check_specs=checks, can_subset=True)
    def extract(context: AssetExecutionContext, headrace: HeadraceResource) -> Results:
        with headrace.step(context.op_execution_context) as step:
            ledger = step.project.ledger
            current = [found for found in stages.extractors(step.project) if found.feed.key == feed.key]
            if not current:
                raise HeadraceError(f"headrace.yaml no longer has {feed.name}")
            rows = current[0].extract(_start_of(context.run.run_id))
            move_slots_on(feeds(step.project.config), ledger)
            lag_seconds = round(health_of(ledger, feed).lag_seconds, 1)
            yield from step.materialized(spec.key, {"rows_read": rows, "lag_seconds": lag_seconds})
            for check in feed_checks(current[0].feed, ledger):
                yield from step.checked(check)

    return extract


def build_extract_assets(config: Config) -> list[AssetsDefinition]:
    return [_asset(feed, config.owners.raw) for feed in feeds(config)]
