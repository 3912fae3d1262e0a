"""Imported by the process that commands are forked from. It must start no thread."""

from importlib import import_module

import typer

from memsync_pipeline.interfaces.cli import build_app
from memsync_pipeline.text.embedders import embed
from memsync_pipeline.text.reader import first_pass
from memsync_pipeline.warehouse.catalog import SOURCES

for name in ("engine", "operations.erasure", "operations.table_export", "assets.instance.history"):
    import_module(f"memsync_pipeline.{name}")
for name in ("alembic.command", "httpx2", "pyarrow", "pytest"):
    import_module(name)
COMMAND = typer.main.get_command(build_app())
embed(["warm"])
first_pass()
for source in SOURCES:
    for schema in source.tables.values():
        schema.to_schema()
