"""The process that runs dbt: it parses at once, then waits for one command.

It talks in JSON lines, and exits when its input closes, so it never outlives a killed run.
"""

import gc
import json
import os
import shutil
import sys
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from filelock import FileLock

from headrace_resources.errors import HeadraceError

_PREVIOUS_PARSES_KEPT = 2


def _listen(commands: "SimpleQueue[dict[str, Any]]") -> None:
    for line in sys.stdin:
        commands.put(json.loads(line))
    os._exit(1)


def _forget_old_parses(current: Path) -> None:
    others = sorted(set(current.parent.glob("parse-*")) - {current}, key=lambda path: path.stat().st_mtime)
    for folder in others[:-_PREVIOUS_PARSES_KEPT]:
        shutil.rmtree(folder, ignore_errors=True)


def main(parse_folder: Path, is_scratch: bool) -> None:
    # It stays open to the very end, which tells the run that the warehouse is free.
    channel = os.fdopen(os.dup(1), "w", buffering=1, closefd=False)
    os.dup2(2, 1)  # Whatever dbt or a user's macro prints stays out of the channel.
    commands: SimpleQueue[dict[str, Any]] = SimpleQueue()
    threading.Thread(target=_listen, args=[commands], daemon=True).start()

    sending = threading.Lock()  # dbt reports from each of its threads.

    def send(**message: object) -> None:
        with sending:
            channel.write(json.dumps(message, default=str) + "\n")

    # Start-up makes millions of objects that live to the end; collecting among them is wasted.
    gc.disable()
    from dbt.cli.main import dbtRunner
    from dbt.contracts.graph.manifest import Manifest

    from headrace_resources.dbt.adjusting import adjust
    from headrace_resources.dbt.shortcuts import Compilations, drop_debug_events

    compilations, file_level = Compilations(parse_folder), os.environ.get("DBT_LOG_LEVEL_FILE", "warn")
    compilations.install()
    if file_level != "debug":
        drop_debug_events(but="NodeFinished")
    if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        from headrace_resources.warehouse.bigquery.credentials import use_aws_credential_chain

        use_aws_credential_chain()

    cache = parse_folder.parent
    common = [
        "--profiles-dir",
        str(cache),
        "--log-path",
        str(cache),
        "--log-level",
        "none",
        "--no-use-colors",
    ]
    common += ["--log-level-file", file_level]
    with FileLock(cache / "parse.lock"):
        parsed = dbtRunner().invoke(["parse", *common, "--target-path", str(parse_folder), "--no-write-json"])
        if not isinstance(parsed.result, Manifest):
            send(error=str(parsed.exception))
            return
        try:
            adjust(manifest := parsed.result, is_scratch=is_scratch)
        except HeadraceError as error:
            send(error=str(error))
            return
        if not (parse_folder / "manifest.json").exists():
            manifest.writable_manifest().write(str(parse_folder / "manifest.tmp"))
            (parse_folder / "manifest.tmp").replace(parse_folder / "manifest.json")
            _forget_old_parses(parse_folder)
        compilations.save()
    send(parsed=True)
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)
    gc.enable()

    def report(event: Any) -> None:
        # Errors can quote a row, so they come with their node's result instead.
        if event.info.level in ("info", "warn") and event.info.msg.strip():
            send(log=event.info.msg)
        if event.info.name == "NodeFinished":
            node, result = event.data.node_info.unique_id, event.data.run_result
            has_sql = node.startswith("model.") or result.num_failures
            send(
                node=node,
                sql=getattr(manifest.nodes.get(node), "compiled_code", None) if has_sql else None,
                status=result.status,
                message=result.message,
                failures=result.num_failures,
                seconds=result.execution_time,
                response=dict(result.adapter_response),
            )

    command = commands.get()
    os.environ.update(command["variables"])
    done = dbtRunner(manifest, [report]).invoke(
        [*command["arguments"], *common, "--target-path", str(cache / "target"), "--no-write-json"]
    )
    compilations.save()
    if done.exception:
        send(error=str(done.exception))
    else:
        send(finished=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--scratch" in sys.argv[2:])
