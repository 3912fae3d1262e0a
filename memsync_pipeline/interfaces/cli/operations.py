"""Commands: operations."""

import typer

app = typer.Typer()
