"""`headrace docs`: dbt's documentation site for the project's models."""

import shutil
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, Any

import typer

from headrace.cli._common import LOOPBACK, ProjectOption, claiming, progress, say
from headrace_assets import stages
from headrace_resources.dbt.process import dbt_process
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import notify
from headrace_resources.project import Project

app = typer.Typer()


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""


def _build(project: Project, page: Path) -> None:
    dbt = stages.dbt_project(project)
    built = dbt.cache / "target" / "static_index.html"
    with progress("Building the docs"), project.ledger.writer_lock(notify), dbt_process(dbt) as process:
        built.unlink(missing_ok=True)
        results = list(process.invoke(["docs", "generate", "--static"], {}))
        if not built.exists():
            causes = [f"{result.node}: {result.message}" for result in results if result.status == "error"]
            raise HeadraceError("\n".join(["dbt built no docs", *causes]))
        page.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(built, page)


@app.command()
def docs(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve on.")] = 8080,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", dir_okay=False, help="Write one HTML file instead of serving."
        ),
    ] = None,
    project: ProjectOption = None,
) -> None:
    """Build the dbt docs, and serve them on 127.0.0.1."""
    found = Project.find(project)
    if output:
        _build(found, output)
        say(f"Wrote {output}")
        return
    # A folder of its own, so that no profile or log is served.
    site = found.work_folder / "docs"
    with claiming(port):
        server = ThreadingHTTPServer((LOOPBACK, port), partial(_QuietHandler, directory=site))
    with server:
        _build(found, site / "index.html")
        say(f"Serving the docs at http://{LOOPBACK}:{port}. Press Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            server.serve_forever()
