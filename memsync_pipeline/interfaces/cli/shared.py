"""Options and output that every command uses. Results go to stdout, progress and errors to stderr."""

import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from memsync_pipeline.store import Store

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_REJECTED = 3


def _valid_id(value: str | None) -> str | None:
    from memsync_pipeline.errors import InvalidInput
    from memsync_pipeline.model.scope import check_id

    try:
        return None if value is None else check_id("The id", value)
    except InvalidInput as error:
        raise typer.BadParameter(str(error)) from None


Tenant = Annotated[str, typer.Option("--tenant", help="The tenant's id.", callback=_valid_id)]
User = Annotated[str, typer.Option("--user", help="The user's id.", callback=_valid_id)]
OptionalTenant = Annotated[str | None, typer.Option("--tenant", help="The tenant's id.", callback=_valid_id)]
OptionalUser = Annotated[str | None, typer.Option("--user", help="The user's id.", callback=_valid_id)]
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
