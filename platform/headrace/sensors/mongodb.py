"""The former place of `databases.py`."""

from functools import partial

from headrace.sensors.databases import LOOK_SECONDS, database_tick

__all__ = ["LOOK_SECONDS", "mongodb_tick"]
mongodb_tick = partial(database_tick, kind="mongodb")
