"""Commands for running on several machines."""

import typer

app = typer.Typer()
