"""Commands: serving."""

import typer

app = typer.Typer()
