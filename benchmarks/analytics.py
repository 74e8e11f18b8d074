"""What the analytics marts add to a run on DuckDB, in CPU seconds. It needs PYTHONPATH=tests."""

import argparse
import resource
import tempfile
from datetime import datetime, timedelta

from headrace.demo.generator import Marketplace
from headrace_resources.config.analytics import Marts
from support.projects import Sandbox, view

_SETTINGS = {"marts off": dict.fromkeys(Marts.model_fields, False), "marts on": {}}


def land_days(sandbox, is_update):
    """Thirty days of the demo's 10,000 events, and then one more."""
    market = Marketplace(events_per_day=10_000)
    market.deliver(sandbox.root / "landing", 30 if is_update else 29, since=30 if is_update else 0)


def land_crowds(sandbox, is_update):
    """A visitor with 100,000 sessions and a person on 1,000 devices; then the first logs in, and both buy."""

    def at(minutes):
        return f"{datetime(2026, 3, 2) + timedelta(minutes=minutes):%FT%TZ}"

    if not is_update:
        events = [view("kiosk", at(-31 * number)) for number in range(100_000)]
        events += [view(f"device{number}", at(-number), userId="many") for number in range(1000)]
        sandbox.land("events/sg/2026-03-02/first.jsonl", *events)
        return
    buyers = {"kiosk": "regular", "device0": "many"}
    events = [
        view(visitor, at(60), userId=user, properties={"order_id": user}) for visitor, user in buyers.items()
    ]
    sales = [{"id": user, "status": "paid", "amount": 10} for user in buyers.values()]
    sandbox.land("events/sg/2026-03-02/second.jsonl", *events)
    sandbox.land("transactions/sg/2026-03-02/second.jsonl", *sales)


def cpu_seconds_of_a_run(sandbox):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = spent()
    sandbox.cli("run")
    return spent() - before


if __name__ == "__main__":
    cases = {"daily": land_days, "crowds": land_crowds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    land = cases[parser.parse_args().case]
    for setting, marts in _SETTINGS.items():
        with tempfile.TemporaryDirectory() as folder:
            sandbox, seconds = Sandbox(folder), []
            sandbox.config = {}
            sandbox.configure(marts=marts)
            for is_update in (False, True):
                land(sandbox, is_update)
                seconds.append(cpu_seconds_of_a_run(sandbox))
            print(f"{setting}: first run {seconds[0]:.1f}, update {seconds[1]:.1f}", flush=True)
