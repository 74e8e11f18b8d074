"""An asset for each feed. Each is a step of its own, so a server that is down fails only its own."""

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
from headrace_assets.extract.feeds import Feed, Health, feeds
from headrace_assets.steps import HeadraceResource, Results, evaluation
from headrace_resources.config import Config
from headrace_resources.errors import HeadraceError


def lag_check(feed: Feed, health: Health) -> AssetCheckEvaluation:
    problem = health.lateness(feed.settings) or health.error
    return evaluation(AssetKey(feed.key), "lag", [problem] if problem else [], is_error=True)


def _asset(feed: Feed, owner: str) -> AssetsDefinition:
    place = f"{feed.settings.database}.{feed.settings.collection}".replace("{country}", feed.country)
    spec = AssetSpec(
        feed.key,
        description=f"The collection `{place}`: a snapshot once, and then its changes.",
        group_name="extract",
        owners=[owner],
        kinds={"mongodb"},
        tags={"source": feed.source, "country": feed.country},
    )
    lag = AssetCheckSpec(
        "lag", asset=spec.key, description="Fails while MongoDB is out of reach or far ahead."
    )

    @multi_asset(name="__".join(feed.key), specs=[spec], check_specs=[lag], can_subset=True)
    def extract(context: AssetExecutionContext, headrace: HeadraceResource) -> Results:
        with headrace.step(context.op_execution_context) as step:
            current = [found for found in stages.extractors(step.project) if found.feed.key == feed.key]
            if not current:
                raise HeadraceError(f"headrace.yaml no longer has {feed.name}")
            rows, health = current[0].extract(), Health.of(step.project.ledger, feed)
            yield from step.materialized(
                spec.key, {"rows_read": rows, "lag_seconds": round(health.lag_seconds, 1)}
            )
            yield from step.checked(lag_check(current[0].feed, health))

    return extract


def build_extract_assets(config: Config) -> list[AssetsDefinition]:
    return [_asset(feed, config.owners.raw) for feed in feeds(config)]
