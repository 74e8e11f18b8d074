"""Spares dbt the work that comes out the same in every process. It wraps private parts of dbt-common."""

import json
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dbt_common.clients.jinja import MacroFuzzEnvironment, get_environment
from dbt_common.dataclass_schema import dbtClassMixin
from dbt_common.events.base_types import EventLevel
from dbt_common.events.event_manager import EventManager

from headrace_resources.digests import digest
from headrace_resources.stores.folder import flush

_MAKERS = ("dbt-core", "dbt-common", "dbt-adapters", "dbt-duckdb", "dbt-bigquery", "jinja2")


class Compilations:
    """Jinja's code for each template, and the JSON schemas that dbt checks its settings with."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"compiled-{digest(sys.version, [version(name) for name in _MAKERS])}"
        # A new parse, as after an edit to a model, takes over what it needs of an earlier one's.
        self._earlier: dict[str, Any] = {}
        for file in [self._file, *folder.parent.glob(f"*/{self._file.name}")]:
            with suppress(FileNotFoundError):
                self._earlier = self._earlier or marshal.loads(file.read_bytes())
        self._known = self._earlier if self._file.exists() else {}
        self._saved = len(self._known)

    def _get(self, key: str, make: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = self._earlier.get(key) or make()
        return self._known[key]

    def install(self) -> None:
        compile_anew, schema_anew = MacroFuzzEnvironment.compile, dbtClassMixin.json_schema.__wrapped__

        def compile(environment: Any, source: Any, *more: Any, **named: Any) -> Any:
            if more or named or not isinstance(source, str):
                return compile_anew(environment, source, *more, **named)
            key = f"{type(environment).__name__} {source}"
            return self._get(key, lambda: compile_anew(environment, source))

        def json_schema(kind: type) -> Any:
            key = f"{kind.__module__}.{kind.__qualname__}"
            return json.loads(self._get(key, lambda: json.dumps(schema_anew(kind), default=str)))

        # dbt parses each macro twice, and only reads the trees.
        MacroFuzzEnvironment.parse = staticmethod(cache(get_environment().parse))  # type: ignore[method-assign]
        MacroFuzzEnvironment.compile = compile  # type: ignore[method-assign, assignment]
        dbtClassMixin.json_schema = classmethod(cache(json_schema))  # type: ignore[method-assign, assignment, arg-type]

    def save(self) -> None:
        if len(self._known) > self._saved:
            (partial := self._file.with_suffix(f".{os.getpid()}")).write_bytes(marshal.dumps(self._known))
            flush(partial)
            partial.replace(self._file)
            self._saved = len(self._known)


def drop_debug_events(but: str) -> None:
    """dbt builds a message for each before it asks whether any log wants it."""
    fire = EventManager.fire_event

    def fire_event(manager: EventManager, event: Any, level: Any = None, *more: Any, **named: Any) -> None:
        if (level or event.level_tag()) != EventLevel.DEBUG or type(event).__name__ == but:
            fire(manager, event, level, *more, **named)

    EventManager.fire_event = fire_event  # type: ignore[method-assign, assignment]
