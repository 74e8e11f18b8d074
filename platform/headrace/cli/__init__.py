"""The `headrace` command. Each file here is one subcommand, imported only when it is asked for."""

import gc
import io
import os
import pkgutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from headrace.cli._common import show_notices, warn
from headrace_resources.errors import as_headrace_error, in_full, traceback_without_values


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.list_commands(ctx):
            return None
        command = typer.main.get_command(import_module(f"{__name__}.{cmd_name}").app)
        command.name = cmd_name
        command.params = [option for option in command.params if not str(option.name).endswith("_completion")]
        return command


app = typer.Typer(cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def _options(
    project: Annotated[Path | None, typer.Option(metavar="DIR", help="The project's folder.")] = None,
) -> None:
    """Turns landed files into exact sessions, payments and accounts."""
    if project:
        os.environ["HEADRACE_PROJECT"] = str(project.resolve())


def _log_traceback(error: Exception) -> None:
    """The system's or an engine's error can still be due to a bug. A full disk gets no log."""
    with suppress(OSError):
        with tempfile.NamedTemporaryFile("w", prefix="headrace-error-", suffix=".log", delete=False) as log:
            log.write(traceback_without_values(error))
        warn(f"Where it happened is logged in {log.name}")


def main() -> None:
    # Importing Dagster makes millions of objects that live to the end; frequent collection only slows it.
    gc.set_threshold(200_000, 20, 100)
    show_notices()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except Exception as error:
        if (known := as_headrace_error(error)) is None:
            raise
        if known is not error:
            _log_traceback(error)
        warn(f"Error: {in_full(known)}")
        sys.exit(known.exit_status)
    finally:
        gc.freeze()
