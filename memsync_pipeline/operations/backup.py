"""Copy what cannot be made again: the store, the settings, the profiles and the erasure receipts."""

import shutil
from pathlib import Path

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.digests import digest
from memsync_pipeline.operations.files import RECEIPTS_FOLDER
from memsync_pipeline.operations.status import is_blank
from memsync_pipeline.settings import SETTINGS_FILE
from memsync_pipeline.store import Store
from memsync_pipeline.store.admin.dumping import dump_store
from memsync_pipeline.synthesis.profiles import PROFILES_FILE
from memsync_pipeline.warehouse.layout import sync


def back_up(store: Store, destination: Path) -> Path:
    """Write a new folder, which appears only when complete, and return it. Writers carry on meanwhile.

    With SQLite the folder is itself a home, whose warehouse is published on first use.
    """
    home, destination = store.settings.home, destination.expanduser().resolve()
    if destination.is_relative_to(home):
        raise InvalidInput(f"{destination} is in the home folder, where no erased text may stay. Name another place.")
    if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
        raise InvalidInput(f"{destination} exists already. Name a new or empty folder.")
    if is_blank(store):
        raise InvalidInput(f"The store of {home} is empty, so no backup was made. Check MEMSYNC_HOME.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    # One name for each home, so that this backup clears away the memory text of one that was killed.
    draft = destination.with_name(f"partial-backup-{digest((str(home),)).hex()[:12]}")
    with store.lock("backup"):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        try:
            _copy(store, draft)
            draft.replace(destination)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    sync(destination.parent)
    return destination


def _copy(store: Store, folder: Path) -> None:
    home = store.settings.home
    dump_store(store, folder)
    for name in (SETTINGS_FILE, PROFILES_FILE):
        if (home / name).exists():
            shutil.copy(home / name, folder / name)
    if (home / RECEIPTS_FOLDER).exists():
        shutil.copytree(home / RECEIPTS_FOLDER, folder / RECEIPTS_FOLDER, ignore=shutil.ignore_patterns("*.partial"))
    for path in (*folder.rglob("*"), folder):
        sync(path)
