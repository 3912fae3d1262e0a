"""A consistent copy of the database, taken while others write."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from memsync_pipeline.errors import StoreError
from memsync_pipeline.store import Store
from memsync_pipeline.store.database import BUSY_SECONDS, STORE_FILE

POSTGRES_DUMP = "store.pgdump"


def dump_store(store: Store, folder: Path) -> None:
    if store.is_sqlite:
        _copy_sqlite(store.settings.home / STORE_FILE, folder / STORE_FILE)
    else:
        _dump_postgres(store, folder / POSTGRES_DUMP)


def _copy_sqlite(source: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(source, timeout=BUSY_SECONDS, isolation_level=None)) as connection:
            # One read transaction, which leaves out free pages and so the text of deleted rows.
            connection.execute("VACUUM INTO ?", [os.fspath(copy)])
        with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise StoreError(f"Cannot copy {source}: {error}. Check the destination's free disk space.") from None


def _dump_postgres(store: Store, dump: Path) -> None:
    program = shutil.which("pg_dump")
    if program is None:
        raise StoreError("Backing up PostgreSQL needs `pg_dump` on the PATH. Install the server's client tools.")
    if store.is_pooled:
        raise StoreError(
            "pg_dump would leave its settings in the pooler's shared sessions. "
            "For a backup, set MEMSYNC_DATABASE_URL to the server's own address."
        )
    with store.read() as db:
        schema = db.value("""SELECT '"' || replace(current_schema(), '"', '""') || '"'""")
    url = store.engine.url
    # The password goes by the environment, since other users can list a command's arguments.
    password = url.password or url.normalized_query.get("password", ("",))[0]
    place = url.difference_update_query(["password"])._replace(drivername="postgresql", password=None)
    # libpq does not read `+` as a space.
    address = place.render_as_string().replace("+", "%20")
    result = subprocess.run(
        [program, "--format=custom", "--no-password", f"--schema={schema}", f"--file={dump}", f"--dbname={address}"],
        env=os.environ | ({"PGPASSWORD": password} if password else {}),
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode:
        raise StoreError(f"pg_dump failed: {' '.join(result.stderr.split())}. It must be as new as the server.")
