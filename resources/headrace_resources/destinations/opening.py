"""Makes a destination from its settings. Only here are the variables in them read."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from headrace_resources.config.exports import DestinationSettings
from headrace_resources.destinations import Destination
from headrace_resources.errors import HeadraceError, UsageError, explanation, without_values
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
    sys.path += [str(root)] * (str(root) not in sys.path)
    own = getattr(import_module(module), name)(**settings.options)
    if not isinstance(own, Destination):
        raise HeadraceError(
            f"{settings.class_name} must be a subclass of headrace_resources.destinations.Destination"
        )
    return own


@contextmanager
def discreetly(settings: DestinationSettings, prefix: str) -> Iterator[None]:
    """Whatever goes wrong becomes one message that holds no variable's value, and no earlier error."""
    try:
        yield
    except Exception as error:
        is_ours = isinstance(error, HeadraceError)
        message = str(error) if is_ours else explanation(error) or f"{type(error).__name__}: {error}"
        for name in _VARIABLE.findall(settings.model_dump_json()):
            if value := os.environ.get(name):
                message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", f"${{{name}}}", message)
        is_about_code = isinstance(error, ImportError | AttributeError | NameError | TypeError)
        kind = UsageError if isinstance(error, UsageError) else HeadraceError
        failure = kind(prefix + (message if is_ours or is_about_code else without_values(message)))
    else:
        return
    raise failure from None
