"""Commands that run Dagster."""

from typing import Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import note, open_home

app = typer.Typer()


@app.command()
def ui(
    host: Annotated[str, typer.Option(help="The address to listen on. Dagster's UI has no login.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 3000,
) -> None:
    """Start Dagster's web UI and daemon, with the sensors and schedules running.

    Example: memsync ui --port 3001
    """
    from memsync_pipeline.assets.building import build_definitions
    from memsync_pipeline.interfaces.dagster_services import run_services

    with open_home() as store:
        settings = store.settings
    build_definitions()  # a bad setting is reported here, not deep in Dagster's log
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    note(f"Starting Dagster for {settings.home} ...")
    run_services(settings, host, port, lambda: note(f"Dagster is at {address}. Ctrl-C stops it."))
