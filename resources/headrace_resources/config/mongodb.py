"""The former place of `live.py`."""

from headrace_resources.config.live import DELETED, MongoSettings, extracted

__all__ = ["DELETED", "FOLDER", "MongoSettings", "extracted"]
FOLDER = "_mongodb"
