"""Commands to start with: the demo, the explorer and Dagster."""

import logging
import signal
from typing import Annotated

import typer

from memsync_pipeline.errors import InvalidInput, MemsyncError
from memsync_pipeline.interfaces.cli.loading import summary_line
from memsync_pipeline.interfaces.cli.shared import note, open_home, say, terminal_width, until_stopped

app = typer.Typer()


@app.command()
def demo(
    mix: Annotated[
        bool, typer.Option("--mix", help="Load the example even into a home that holds other data.")
    ] = False,
) -> None:
    """Load a fictional example, materialize its assets with previews on, and print some snapshots.

    Example: memsync demo
    """
    from memsync_pipeline import example
    from memsync_pipeline.ingest.loading import ingest_file
    from memsync_pipeline.ingest.options import IngestOptions
    from memsync_pipeline.interfaces.snapshot_text import snapshot_text
    from memsync_pipeline.pipeline.reader import fetch_reader
    from memsync_pipeline.pipeline.reads import read_snapshot
    from memsync_pipeline.pipeline.trackers import add_tracker
    from memsync_pipeline.snapshots.freshness import all_scopes

    with open_home() as store:
        home = store.settings.home
        if not mix and any(scope.tenant_id not in example.TENANTS for scope in all_scopes(store)):
            raise InvalidInput(
                f"{home} holds other data, and the example is fictional. Give it a home of its own with "
                "`MEMSYNC_HOME=demo-home memsync demo`, or add it to this one with --mix."
            )
        note(f"Loading the fictional example from {example.FOLDER} into {home}")
        for path in example.FILES:
            note(f"  {path.name}: {summary_line(ingest_file(store, path, IngestOptions()))}")
        fetch_reader(store.settings)
        add_tracker(store, *example.TRACKER, replace=True)

        from memsync_pipeline.assets.demo import materialize_demo

        materialize_demo(home, example.TENANTS, lambda what: note(f"Materializing {what}"))

        width = min(terminal_width(), 110)
        for heading, scope in example.TOUR.items():
            say(f"\n{f'── {heading} '.ljust(width, '─')}\n")
            say(snapshot_text(read_snapshot(store, scope).parsed(), width, per_kind=3))
    say(f"\n{'── What to try next '.ljust(width, '─')}\n")
    for command, purpose in example.NEXT_STEPS.items():
        say(f"{command:<70} # {purpose}")


@app.command()
def explore(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback asks for a key.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: 8430, or else a free one.")] = None,
) -> None:
    """Serve the explorer, and print the address to open.

    Example: memsync explore
    """
    from memsync_pipeline.interfaces.explorer import exploring

    with until_stopped(), open_home() as store, exploring(store, host, port) as (address, server):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(address, flush=True)
        note("The explorer is at that address. Ctrl-C stops it.")
        server.stopped.wait()
        raise MemsyncError("The explorer stopped unasked. The lines above say why.")


@app.command()
def ui(
    host: Annotated[str, typer.Option(help="The address to listen on. Dagster's UI has no login.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
) -> None:
    """Start Dagster's web UI and daemon, with the sensors and schedules running, and the explorer.

    Example: memsync ui --port 3001
    """
    from memsync_pipeline.assets.building import build_definitions
    from memsync_pipeline.interfaces.dagster_services import run_services
    from memsync_pipeline.interfaces.explorer import exploring

    with until_stopped(), open_home() as store:
        build_definitions()  # a bad setting is reported here, not deep in Dagster's log
        tell = logging.getLogger(__name__).info if store.settings.log_format == "json" else note
        with exploring(store) as (address, server):
            # On stdout, since the token does not belong in a log.
            print(address, flush=True)
            tell(f"The explorer is at {server.url}. Open it once by the address with the token.")
            run_services(store.settings, host, port, tell, server.url)
