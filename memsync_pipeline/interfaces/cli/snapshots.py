"""Commands: snapshots."""

import typer

app = typer.Typer()
