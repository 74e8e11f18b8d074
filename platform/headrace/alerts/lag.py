"""Incidents of live sources: lag, records that do not fit, and a slot that holds much of the log."""

from typing import Literal

from dagster import SensorEvaluationContext

from headrace.alerts.incidents import Alert, Incidents
from headrace.alerts.listed import by_asset, cause_of
from headrace.problems import live_problems
from headrace_assets.extract.feeds import Feed, feeds
from headrace_assets.extract.slots import HELD_BYTES, feeds_by_slot, unused_slots
from headrace_resources.config.live import PostgresSettings
from headrace_resources.ledger import Ledger
from headrace_resources.project import Project

_RECOVERIES: dict[Literal["lag", "fit"], str] = {
    "lag": "It has caught up with its database.",
    "fit": "Its tables equal its database again.",
}


def _slot_troubles(watched: list[Feed], ledger: Ledger) -> dict[str, str]:
    """By the slot's name."""
    troubles = unused_slots(watched, ledger)
    for name, sharing in feeds_by_slot(watched, ledger).items():
        held_gb = HELD_BYTES.of(name).read(ledger) / 2**30
        if any(
            isinstance(feed.settings, PostgresSettings) and held_gb > feed.settings.max_slot_gb
            for feed in sharing
        ):
            troubles[name] = (
                f"It holds {held_gb:,.1f} GB of Postgres's log. One of its sources is behind, or the server "
                "has a transaction that has long been open."
            )
    return troubles


def watch_lag(project: Project, _: SensorEvaluationContext, incidents: Incidents) -> None:
    watched, ledger, owner = feeds(project.config), project.ledger, project.config.owners.raw
    problems, countries = (
        list(live_problems(project.config, ledger)),
        {feed.name: feed.country for feed in watched},
    )
    for kind, recovery in _RECOVERIES.items():
        for name in incidents.of(kind).keys() - countries.keys():
            incidents.forget(kind, name)
        alerts = [
            Alert(
                state="Stale" if kind == "lag" else "Failed",
                subject=name,
                country=countries[name],
                owner=owner,
                cause=cause_of(found),
                page=f"assets/{name}",
            )
            for name, found in by_asset(problems, kind).items()
        ]
        incidents.follow(kind, alerts, recovery)
    heavy = [
        Alert(state="Failed", subject=name, owner=owner, cause=cause, page="automation")
        for name, cause in _slot_troubles(watched, ledger).items()
    ]
    incidents.follow("slot", heavy, "The slot has moved on, or was dropped.")
