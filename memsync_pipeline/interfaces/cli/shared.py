"""Options and output that every command uses. Results go to stdout, progress and errors to stderr."""

import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope, check_id, no_such

if TYPE_CHECKING:
    from memsync_pipeline.snapshots.stored import StoredSnapshot
    from memsync_pipeline.store import Store

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_REJECTED = 3


def valid_id(value: str | None) -> str | None:
    try:
        return None if value is None else check_id("The id", value)
    except InvalidInput as error:
        raise typer.BadParameter(str(error)) from None


Tenant = Annotated[str, typer.Option("--tenant", help="The tenant's id.", callback=valid_id)]
User = Annotated[str, typer.Option("--user", help="The user's id.", callback=valid_id)]
OptionalTenant = Annotated[str | None, typer.Option("--tenant", help="The tenant's id.", callback=valid_id)]
OptionalUser = Annotated[str | None, typer.Option("--user", help="The user's id.", callback=valid_id)]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]

# Control characters and bidirectional overrides, with which stored text could redraw a terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def say(text: str = "") -> None:
    """Print a result as plain text."""
    print(printable(text))


def note(text: str) -> None:
    """Print progress, a warning or an error."""
    print(printable(text), file=sys.stderr)


def say_json(value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2, default=str)
    print(_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


@contextmanager
def until_stopped() -> Iterator[None]:
    """Around a server's whole life, which Ctrl-C ends. The next refresh finishes one that it leaves unfinished."""
    with suppress(KeyboardInterrupt):
        yield
    if any(thread.daemon for thread in threading.enumerate()):
        # Python's shutdown would end such a thread inside native code, such as the reader's, and that aborts.
        sys.stdout.flush()
        os._exit(0)


def answer(as_json: bool, value: Any, text: str | Iterable[str]) -> None:
    """Print a result as JSON, or for people as a text or its lines."""
    if as_json:
        say_json(value)
    else:
        say(text if isinstance(text, str) else "\n".join(text))


def table(rows: Sequence[Sequence[str]], figures: Container[int] = ()) -> list[str]:
    """A line for each row. The columns that hold `figures` are flush right."""
    rows = [[cell.replace("\n", "\\n") for cell in row] for row in rows]
    shapes = [f"{'<>'[at in figures]}{max(map(len, column))}" for at, column in enumerate(zip(*rows, strict=True))]
    return ["  ".join(map(format, row, shapes)).rstrip() for row in rows]


def terminal_width() -> int:
    return max(40, min(shutil.get_terminal_size((110, 24)).columns, 120))


@contextmanager
def progress_bars(**titles: str) -> Iterator[Callable[..., None]]:
    """On a terminal, a bar for each name. Call what this yields with a name and the arguments of Rich's `update`."""
    if not sys.stderr.isatty():
        yield lambda *_, **__: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        tasks = {name: bars.add_task(escape(printable(title)), total=None) for name, title in titles.items()}
        yield lambda name, **change: bars.update(tasks[name], **change)


def command_group(app: typer.Typer, name: str, help: str) -> typer.Typer:
    app.add_typer(group := typer.Typer(name=name, help=help, no_args_is_help=True))
    return group


def open_home(**settings: Any) -> "Store":
    """The store of `MEMSYNC_HOME`, with the warehouse's views repaired if the folder has moved."""
    from memsync_pipeline.operations.logs import configure_logging
    from memsync_pipeline.store import open_store
    from memsync_pipeline.warehouse.layout import Layout

    store = open_store(**settings)
    configure_logging(store.settings)
    if Layout(store.settings.home).has_moved():
        from memsync_pipeline.warehouse.publishing import ensure_warehouse

        ensure_warehouse(store)
    return store


def known_snapshot(store: "Store", scope: Scope) -> "StoredSnapshot":
    """Recomputed first if it is dirty, and only then with the imports that this takes."""
    from memsync_pipeline.snapshots.stored import clean_snapshot

    if (stored := clean_snapshot(store, scope)) is None:
        from memsync_pipeline.pipeline.reads import published_snapshot

        stored = published_snapshot(store, scope)
    if stored.version == 0:
        raise no_such(scope)
    return stored
