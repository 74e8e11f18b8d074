"""Makes the embedded daemon look at its sensors more often. It changes private parts of Dagster."""

from functools import cache
from threading import Event
from typing import Any

from dagster._daemon import sensor
from dagster._daemon.daemon import SensorDaemon

# Every second look finds that two seconds have passed. Looking twice as often keeps a third of a core busy.
_LOOK_SECONDS = 1.05


@cache
def quicken() -> None:
    sensor.MIN_INTERVAL_LOOP_TIME = _LOOK_SECONDS  # type: ignore[assignment]
    stock_loop = SensorDaemon.core_loop

    def core_loop(daemon: SensorDaemon, workspace: Any, shutdown: Event) -> Any:
        """Dagster closes the workspace under the ticks that are still going, and each prints a traceback."""
        try:
            yield from stock_loop(daemon, workspace, shutdown)
        finally:
            if shutdown.is_set() and daemon._threadpool_executor:
                daemon._threadpool_executor.shutdown(cancel_futures=True)

    SensorDaemon.core_loop = core_loop  # type: ignore[method-assign, assignment]
