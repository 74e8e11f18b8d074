import inspect
import threading
import time

from dagster._daemon import sensor
from dagster._daemon.daemon import SensorDaemon

from headrace.sensor_loop import quicken


def test_dagster_still_paces_its_loop_by_the_constant():
    assert "MIN_INTERVAL_LOOP_TIME" in inspect.getsource(sensor.execute_sensor_iteration_loop)


def test_the_loop_ends_only_after_the_ticks_that_have_begun():
    quicken()
    shutdown, begun = threading.Event(), threading.Event()
    with SensorDaemon({"use_threads": True, "num_workers": 1}) as daemon:
        loop = daemon.core_loop(None, shutdown)
        next(loop)
        going = daemon._threadpool_executor.submit(lambda: (begun.set(), time.sleep(0.5)))
        begun.wait()
        shutdown.set()
        loop.close()
        assert going.done()
