"""The system of record: memories, events, recalls and everything derived from them. Internal."""

import os
from typing import Any, Self

from memsync_pipeline.errors import StoreError, require_posix
from memsync_pipeline.settings import Settings, load_settings
from memsync_pipeline.store.database import MAX_LIST, Database, Db, Row
from memsync_pipeline.store.migrations.upgrade import ensure_current

__all__ = ["MAX_LIST", "Db", "Row", "Store", "open_store"]


class Store(Database):
    """A database at the current format, with the settings that it was opened under."""

    def __init__(self, settings: Settings) -> None:
        require_posix()
        try:
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(
                f"Cannot create the home folder {settings.home}: {error.strerror}. "
                "Set MEMSYNC_HOME to a writable folder."
            ) from None
        super().__init__(settings)
        try:
            ensure_current(self)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_store(home: str | os.PathLike[str] | None = None, **overrides: Any) -> Store:
    return Store(load_settings(home, **overrides))
