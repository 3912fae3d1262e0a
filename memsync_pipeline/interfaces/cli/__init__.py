"""The `memsync` command. Each command imports what it needs when it runs, to keep start-up short."""

import io
import sys
from importlib import import_module
from typing import Annotated

from typer import Option, Typer

from memsync_pipeline.errors import MemsyncError, require_posix
from memsync_pipeline.interfaces.cli.shared import EXIT_FAILED, note
from memsync_pipeline.tuning import start_and_exit_quickly

# The sections of `--help`, with the modules that hold their commands.
_GROUPS = {
    "Start": ["orchestration"],
    "Load": ["loading"],
    "Read and refresh": ["snapshots", "themes", "trackers", "corrections", "reporting", "questions"],
    "Memories and their reasons": ["why_plane.records", "why_plane.reasoning", "why_plane.archives"],
    "Serve": ["serving"],
    "Operate": ["operations", "alerts", "table_export", "models"],
    "Several machines": ["cluster"],
}


def build_app() -> Typer:
    app = Typer(
        name="memsync",
        help="Turn agent memories into cited snapshots. State lives in MEMSYNC_HOME (default ./.memsync).",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks print local variables, which hold memory text
    )
    for title, modules in _GROUPS.items():
        for module in modules:
            commands = import_module(f"{__name__}.{module}").app
            for entry in (*commands.registered_commands, *commands.registered_groups):
                entry.rich_help_panel = title
            app.add_typer(commands)

    @app.callback()
    def options(
        version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
    ) -> None:
        pass

    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("memsync-pipeline"))
        sys.exit(0)


def main() -> None:
    start_and_exit_quickly()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        require_posix()
        build_app()()
    except MemsyncError as error:
        note(f"Error: {error}")
        sys.exit(EXIT_FAILED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"Error: {place}{error.strerror or error}. Check the path, its permissions and the free disk space.")
        sys.exit(EXIT_FAILED)
