"""Incidents of live sources: lag, records that do not fit, and a slot that holds much of the log."""

from functools import partial

from dagster import SensorEvaluationContext

from headrace.alerts.incidents import Alert, Incidents, Kind
from headrace_assets.extract.feeds import AUDIT, Feed, feeds, health_of
from headrace_assets.extract.slots import HELD_BYTES, feeds_by_slot, unused_slots
from headrace_resources.config.live import PostgresSettings
from headrace_resources.ledger import Ledger
from headrace_resources.project import Project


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


def _follow(incidents: Incidents, kind: Kind, alerts: list[Alert], recovery: str) -> None:
    """Opens an incident for each alert, and ends all others of the kind."""
    for alert in alerts:
        incidents.begin(kind, alert)
    for subject, incident in incidents.of(kind).items():
        if all(alert.subject != subject for alert in alerts):
            incidents.end(kind, subject, recovery, incident.alert.page)


def watch_lag(project: Project, _: SensorEvaluationContext, incidents: Incidents) -> None:
    watched, ledger, owner = feeds(project.config), project.ledger, project.config.owners.raw
    behind, unfit = [], []
    for feed in watched:
        alert = partial(
            Alert, subject=feed.name, country=feed.country, owner=owner, page=f"assets/{feed.name}"
        )
        if lateness := health_of(ledger, feed).lateness(feed.settings):
            behind.append(alert(state="Stale", cause=lateness))
        if problems := AUDIT.of(feed.name).read(ledger).problems:
            unfit.append(alert(state="Failed", cause=f"It has {'; and '.join(problems)}"))
    heavy = [
        Alert(state="Failed", subject=name, owner=owner, cause=cause, page="automation")
        for name, cause in _slot_troubles(watched, ledger).items()
    ]
    for kind in ("lag", "fit"):
        for name in incidents.of(kind).keys() - {feed.name for feed in watched}:
            incidents.forget(kind, name)
    _follow(incidents, "lag", behind, "It has caught up with its database.")
    _follow(incidents, "fit", unfit, "Its tables equal its database again.")
    _follow(incidents, "slot", heavy, "The slot has moved on, or was dropped.")
