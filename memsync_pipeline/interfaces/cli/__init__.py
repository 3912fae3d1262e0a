"""The `memsync` command. Each command imports what it needs when it runs, to keep start-up short."""

import io
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.tuning import start_and_exit_quickly

if TYPE_CHECKING:
    from typer import Typer

# In the order of `--help`.
_MODULES = (
    *("orchestration", "loading", "snapshots", "reporting", "records"),
    *("reasoning", "archives", "serving", "operations", "models", "cluster"),
)


def build_app(only: str | None = None) -> "Typer":
    """Every command, or just the one that `only` names: Typer builds all that it is given before it runs any."""
    from typer import Option, Typer

    groups: list[Typer] = []
    for module in _MODULES:
        groups.append(import_module(f"{__name__}.{module}").app)
        named = [
            command
            for command in groups[-1].registered_commands
            if command.callback and (command.name or command.callback.__name__.replace("_", "-")) == only
        ]
        if named:
            groups = [Typer()]
            groups[0].registered_commands = named
            break
    app = Typer(
        name="memsync",
        help="Turn agent memories into cited snapshots. State lives in MEMSYNC_HOME (default ./.memsync).",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # its tracebacks print local variables, which hold memory text
    )
    for group in groups:
        app.add_typer(group)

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


def __getattr__(name: str) -> "Typer":
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return build_app()


def main() -> None:
    start_and_exit_quickly()
    from memsync_pipeline.interfaces.cli.shared import EXIT_FAILED, note

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        build_app(only=sys.argv[1] if sys.argv[1:] else None)()
    except MemsyncError as error:
        note(f"Error: {error}")
        sys.exit(EXIT_FAILED)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"Error: {place}{error.strerror or error}. Check the path, its permissions and the free disk space.")
        sys.exit(EXIT_FAILED)
