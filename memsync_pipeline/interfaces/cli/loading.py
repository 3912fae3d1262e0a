"""Commands: loading."""

import typer

app = typer.Typer()
