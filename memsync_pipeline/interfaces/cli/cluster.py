"""Commands for running on several machines."""

from typing import Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import AsJson, answer, note, open_home, say

app = typer.Typer()


@app.command()
def move_store(
    url: Annotated[
        str | None, typer.Argument(help="An empty PostgreSQL database. Default: the setting database_url.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Copy the home folder's SQLite store to PostgreSQL, whole or not at all. Stop its writers first.

    Example: memsync move-store postgresql://memsync@db.example.com/memsync
    """
    from memsync_pipeline.settings import SETTINGS_FILE, load_settings
    from memsync_pipeline.store.admin import move_to_postgresql as moving
    from memsync_pipeline.store.database import STORE_FILE

    settings = load_settings(database_url=url) if url else load_settings()
    counts = moving.move_store(settings, lambda table, rows: note(f"  {table}: {rows:,}"))
    answer(as_json, counts, f"Moved {sum(counts.values()):,} rows, of which {counts['memories']:,} are memories.")
    note(
        f"Next, set MEMSYNC_DATABASE_URL to that URL for every process, or database_url in "
        f"{settings.home / SETTINGS_FILE}, and run `memsync verify`.\n"
        f"Then delete {settings.home / STORE_FILE}*: nothing written there is moved any more, "
        "and `memsync erase` will not reach it."
    )


@app.command()
def setup_cluster() -> None:
    """Check the store and Redis, and switch Dagster's own storage to the database in DAGSTER_POSTGRES_URL.

    Example: memsync setup-cluster
    """
    from memsync_pipeline.pipeline.cluster.requirements import require_redis
    from memsync_pipeline.settings import load_settings

    require_redis(load_settings())
    from memsync_pipeline.assets.instance.postgres import use_postgres

    with open_home() as store:
        config = use_postgres(store.settings)
    say(f"Dagster's storage is set in {config}. Start `memsync ui` once, and `memsync worker` on each machine.")


@app.command()
def worker(
    processes: Annotated[
        int | None, typer.Option(min=1, help="Shards to work on at once. Default: one for each core.")
    ] = None,
) -> None:
    """Take shards of the sensor's runs from Redis until stopped.

    Example: memsync worker --processes 4
    """
    from memsync_pipeline.pipeline.cluster.requirements import require_redis
    from memsync_pipeline.settings import load_settings

    require_redis(load_settings())
    from memsync_pipeline.interfaces.celery_worker import run_worker

    with open_home() as store:
        settings = store.settings
    raise typer.Exit(run_worker(settings, processes, lambda name: note(f"Worker {name} is ready. Ctrl-C stops it.")))
