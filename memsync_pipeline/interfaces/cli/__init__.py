"""The `memsync` command. Each command imports what it needs when it runs, to keep start-up short."""

import io
import sys

import typer

from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.interfaces.cli import (
    cluster,
    loading,
    operations,
    orchestration,
    records,
    reporting,
    serving,
    snapshots,
)
from memsync_pipeline.interfaces.cli.shared import EXIT_FAILED, note
from memsync_pipeline.tuning import collect_garbage_seldom

app = typer.Typer(
    name="memsync",
    help="Turn agent memories into cited snapshots. State lives in MEMSYNC_HOME (default ./.memsync).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which hold memory text
)
for commands in (orchestration, loading, snapshots, reporting, records, serving, operations, cluster):
    app.add_typer(commands.app)


def main() -> None:
    collect_garbage_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        app()
    except MemsyncError as error:
        note(f"Error: {error}")
        sys.exit(EXIT_FAILED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"Error: {place}{error.strerror or error}. Check the path, its permissions and the free disk space.")
        sys.exit(EXIT_FAILED)
