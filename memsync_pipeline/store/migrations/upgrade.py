"""Bring a store to the current format, and refuse one that is newer."""

from pathlib import Path

from memsync_pipeline.errors import StoreError
from memsync_pipeline.store.database import Database

REVISIONS = ("0001", "0002")
"""Oldest first. Listed here so that opening a current store need not import Alembic."""
VERSION_TABLE = "memsync_version"


def stored_revision(database: Database) -> str | None:
    with database.read() as db:
        if not db.connection.dialect.has_table(db.connection, VERSION_TABLE):
            return None
        revision: str | None = db.value(f"SELECT version_num FROM {VERSION_TABLE}")
    if revision is not None and revision not in REVISIONS:
        raise StoreError(
            f"The store at {database.address} has format {revision}, and this release reads up "
            f"to {REVISIONS[-1]}. It was left untouched. Upgrade memsync-pipeline to open it."
        )
    return revision


def ensure_current(database: Database) -> None:
    if stored_revision(database) == REVISIONS[-1]:
        return
    from alembic import command
    from alembic.config import Config

    with database.lock("migrate"):
        if database.is_sqlite:
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        # One transaction: a failed or killed migration leaves the store as it was.
        with database.write() as db:
            config = Config(attributes={"connection": db.connection})
            config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
            command.upgrade(config, "head")
