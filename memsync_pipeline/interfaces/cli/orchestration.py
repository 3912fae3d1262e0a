"""Commands: orchestration."""

import typer

app = typer.Typer()
