"""The command that hands the views on to other tools."""

from pathlib import Path
from typing import Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import AsJson, note, open_home, say, say_json

app = typer.Typer()


@app.command()
def export_tables(
    to: Annotated[str | None, typer.Argument(help="A folder or s3://bucket/prefix. Default: `export_to`.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write every view as a plain Parquet table, for Spark, Athena, dbt or a notebook.

    Example: memsync export-tables s3://analytics/memsync
    """
    from memsync_pipeline.operations import table_export

    given = {"export_to": to if "://" in to else str(Path(to).expanduser().absolute())} if to else {}
    with open_home(**given) as store:
        manifest = table_export.export_tables(store)
    if as_json:
        say_json(manifest)
    else:
        say(manifest["location"])
        note(f"Exported {len(manifest['rows'])} tables. Older exports removed: {manifest['removed']}.")
