"""Commands for the reader's base model."""

from pathlib import Path
from typing import Annotated

import typer

from memsync_pipeline.interfaces.cli.shared import AsJson, answer, command_group, note

app = typer.Typer()
models = command_group(app, "models", "Manage the reader's base model.")


@models.command()
def pull(
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where to put it. Default: `model_folder`, or this user's cache folder."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fetch the reader's base model (91 MB) ahead of time, and check its SHA-256.

    Example: memsync models pull --to /opt/memsync-models
    """
    from memsync_pipeline.settings import load_settings
    from memsync_pipeline.text.reader.base_model import REPOSITORY, base_model_folder, pull_base_model

    in_use = base_model_folder(load_settings().model_folder).resolve()
    folder = pull_base_model(to or in_use).resolve()
    answer(as_json, {"model": REPOSITORY, "folder": str(folder)}, f"{REPOSITORY} is in {folder}")
    if folder != in_use:
        note(f"To read it from there, set MEMSYNC_MODEL_FOLDER={folder}, or model_folder in memsync.toml.")
