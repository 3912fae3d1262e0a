"""The Dagster instance in `<home>/dagster`, which `memsync demo` and `memsync ui` share."""

from pathlib import Path

import dagster as dg

DAGSTER_FOLDER = "dagster"
WORKSPACE = Path(__file__).with_name("workspace.yaml")
_CONFIG = Path(__file__).with_name("dagster.yaml")


def dagster_home(home: Path) -> Path:
    folder = home / DAGSTER_FOLDER
    folder.mkdir(exist_ok=True)
    if not (folder / _CONFIG.name).exists():
        (folder / _CONFIG.name).write_bytes(_CONFIG.read_bytes())
    return folder


def open_instance(home: Path) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(dagster_home(home)))
