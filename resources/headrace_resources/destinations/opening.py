"""Makes a destination from its settings. Only here are the variables in them read."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from headrace_resources.config.exports import DestinationSettings, Export, share_a_destination, sharing_advice
from headrace_resources.destinations import Destination
from headrace_resources.errors import HeadraceError, UsageError, as_headrace_error
from headrace_resources.stores import Store

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner) for inner in value]
    for name in _VARIABLE.findall(value) if isinstance(value, str) else ():
        if not os.environ.get(name):
            raise HeadraceError(f"the variable {name} is not set; export it")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], value) if isinstance(value, str) else value


def open_destination(given: DestinationSettings, root: Path, store_at: Callable[[str], Store]) -> Destination:
    settings = given.model_copy(update=_filled(dict(given)))
    if settings.type == "postgres":
        from headrace_resources.destinations.postgres import Postgres

        return Postgres(settings)
    if settings.type == "files":
        from headrace_resources.destinations.files import Files

        return Files(settings, store_at(settings.path))
    if settings.type == "segment":
        from headrace_resources.destinations.segment import Segment

        return Segment(settings)
    module, _, name = settings.class_name.partition(":")
    if str(root) not in sys.path:
        sys.path.append(str(root))
    own = getattr(import_module(module), name)(**settings.options)
    if not isinstance(own, Destination):
        raise HeadraceError(
            f"{settings.class_name} must be a subclass of headrace_resources.destinations.Destination"
        )
    return own


def _with_variables_read(export: Export) -> Export:
    return export.model_copy(update={"to": export.to.model_copy(update=_filled(dict(export.to)))})


def require_own_destination(name: str, exports: Mapping[str, Export]) -> None:
    """The check of headrace.yaml cannot see that two variables name one database."""
    export = _with_variables_read(exports[name])
    for other_name, other in exports.items():
        is_readable = all(map(os.environ.get, _VARIABLE.findall(other.to.model_dump_json())))
        if other_name != name and is_readable and share_a_destination(export, _with_variables_read(other)):
            raise UsageError(sharing_advice(name, other_name, export))


def _as_known(error: Exception) -> HeadraceError:
    """What a destination's own code raises may quote a row, unless it is about that code."""
    if isinstance(error, ImportError | AttributeError | NameError | TypeError):
        return HeadraceError(f"{type(error).__name__}: {error}")
    return as_headrace_error(error) or HeadraceError(f"it raised {type(error).__name__}", values=str(error))


@contextmanager
def discreetly(settings: DestinationSettings, prefix: str) -> Iterator[None]:
    """Turns whatever goes wrong into one error that holds no variable's value, and no earlier error."""

    def masked(text: str) -> str:
        for name in _VARIABLE.findall(settings.model_dump_json()):
            if value := os.environ.get(name):
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", f"${{{name}}}", text)
        return text

    try:
        yield
    except Exception as error:
        known = _as_known(error)
        kind = UsageError if isinstance(known, UsageError) else HeadraceError
        failure = kind(prefix + masked(str(known)), values=masked(known.values))
    else:
        return
    raise failure from None
