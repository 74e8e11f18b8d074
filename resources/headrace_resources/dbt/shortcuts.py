"""Spares dbt the work that comes out the same in every process, by wrapping private parts of dbt-common.

These only buy speed. Where a part is not as expected, it is left alone, and dbt runs as it always does.
"""

import json
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from headrace_resources.digests import digest
from headrace_resources.stores.folder import flush

_MAKERS = ("dbt-core", "dbt-common", "dbt-adapters", "dbt-duckdb", "dbt-bigquery", "jinja2")
_ENVIRONMENT = "dbt_common.clients.jinja:MacroFuzzEnvironment"
_NEW_ENVIRONMENT = "dbt_common.clients.jinja:get_environment"
_SCHEMA_OWNER = "dbt_common.dataclass_schema:dbtClassMixin"
_EVENT_MANAGER = "dbt_common.events.event_manager:EventManager"


def _fits(place: str, *parameters: str) -> bool:
    """Whether dbt-common has this function, and it starts with these parameters."""
    try:
        return tuple(signature(resolve_name(place)).parameters)[: len(parameters)] == parameters
    except (ImportError, AttributeError, TypeError, ValueError):
        return False


class Compilations:
    """Jinja's code for each template, and the JSON schemas that dbt checks its settings with."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"compiled-{digest(sys.version, [version(name) for name in _MAKERS])}"
        self._known: dict[str, Any] = {}
        # A new parse, as after an edit to a model, takes what it needs from the newest earlier one.
        self._earlier: dict[str, Any] = {}
        with suppress(FileNotFoundError):  # Another process may be deleting an old parse.
            if self._file.exists():
                self._known = marshal.loads(self._file.read_bytes())
            elif others := list(folder.parent.glob(f"*/{self._file.name}")):
                newest = max(others, key=lambda file: file.stat().st_mtime)
                self._earlier = marshal.loads(newest.read_bytes())
        self._saved = len(self._known)

    def _get(self, key: str, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = self._earlier.get(key) or make()
        return self._known[key]

    def _keep_templates(self) -> None:
        environment_class = resolve_name(_ENVIRONMENT)
        compile_anew = environment_class.compile

        def compile(environment: Any, source: Any, *more: Any, **named: Any) -> Any:
            if more or named or not isinstance(source, str):
                return compile_anew(environment, source, *more, **named)
            key = f"{type(environment).__name__} {source}"
            return self._get(key, lambda: compile_anew(environment, source))

        # dbt parses each macro twice, and only reads the trees.
        environment_class.parse = staticmethod(cache(resolve_name(_NEW_ENVIRONMENT)().parse))
        environment_class.compile = compile

    def _keep_schemas(self) -> None:
        schema_anew = resolve_name(f"{_SCHEMA_OWNER}.json_schema.__wrapped__")

        def json_schema(kind: type) -> Any:
            key = f"{kind.__module__}.{kind.__qualname__}"
            return json.loads(self._get(key, lambda: json.dumps(schema_anew(kind), default=str)))

        resolve_name(_SCHEMA_OWNER).json_schema = classmethod(cache(json_schema))  # type: ignore[arg-type]

    def install(self) -> None:
        if _fits(f"{_ENVIRONMENT}.compile", "self", "source") and _fits(_NEW_ENVIRONMENT):
            self._keep_templates()
        if _fits(f"{_SCHEMA_OWNER}.json_schema.__wrapped__", "cls"):
            self._keep_schemas()

    def save(self) -> None:
        if len(self._known) > self._saved:
            (partial := self._file.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps(self._known))
            flush(partial)
            partial.replace(self._file)
            self._saved = len(self._known)


def drop_debug_events(but: str) -> None:
    """dbt builds a message for each event before it asks whether any log wants it."""
    if not (
        _fits(f"{_EVENT_MANAGER}.fire_event", "self", "e", "level")
        and _fits("dbt_common.events.base_types:BaseEvent.level_tag", "self")
    ):
        return
    fire = resolve_name(_EVENT_MANAGER).fire_event

    def fire_event(self: Any, e: Any, level: Any = None, *more: Any, **named: Any) -> None:
        if (level or e.level_tag()) != "debug" or type(e).__name__ == but:
            fire(self, e, level, *more, **named)

    resolve_name(_EVENT_MANAGER).fire_event = fire_event
