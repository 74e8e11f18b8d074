"""Erases a person. It crosses the stages, since each of them has stored something."""

from headrace_assets.erasure.finding import Findings, find
from headrace_assets.erasure.removing import remove

__all__ = ["Findings", "find", "remove"]
