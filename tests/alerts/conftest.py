from unittest import mock

import pytest
from dagster import DagsterInstance, build_sensor_context

from headrace.alerts import build_alert_sensors
from headrace_resources.warehouse.duckdb import DuckDBWarehouse
from support.slack import Webhook


class Watch:
    """Ticks as the daemon makes them: nothing but the cursor lasts from one to the next."""

    def __init__(self, sandbox, instance, webhook):
        self.sandbox, self.instance, self.webhook = sandbox, instance, webhook
        self.cursor = self.said = self.definitions = None

    def tick(self):
        """The alerts that reached Slack in this tick."""
        before = len(self.webhook.alerts)
        [sensor] = build_alert_sensors(self.sandbox.project)
        with (
            build_sensor_context(self.instance, self.cursor, definitions=self.definitions) as context,
            mock.patch.object(
                DuckDBWarehouse, "session", side_effect=AssertionError("a tick opened the warehouse")
            ),
        ):
            result = sensor.evaluate_tick(context)
        self.cursor, self.said = result.cursor, result.skip_message
        return self.webhook.alerts[before:]

    def titles(self):
        return [alert.title for alert in self.tick()]


@pytest.fixture(scope="session")
def _alerts_instance(tmp_path_factory):
    with DagsterInstance.local_temp(str(tmp_path_factory.mktemp("dagster"))) as instance:
        yield instance


@pytest.fixture
def watch(sandbox, _alerts_instance, monkeypatch):
    _alerts_instance.wipe()
    with Webhook() as webhook:
        monkeypatch.setenv("SLACK_WEBHOOK_URL", webhook.url)
        yield Watch(sandbox, _alerts_instance, webhook)
