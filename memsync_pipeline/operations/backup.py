"""Copy what cannot be made again: the store, the settings, the profiles and the erasure receipts."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from memsync_pipeline.errors import InvalidInput, StoreError
from memsync_pipeline.operations.files import RECEIPTS_FOLDER, sync
from memsync_pipeline.operations.status import is_blank
from memsync_pipeline.settings import SETTINGS_FILE
from memsync_pipeline.store import Store
from memsync_pipeline.store.database import BUSY_SECONDS, STORE_FILE
from memsync_pipeline.synthesis.profiles import PROFILES_FILE

POSTGRES_DUMP = "store.pgdump"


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
    draft = Path(tempfile.mkdtemp(prefix=f"{destination.name}.partial-", dir=destination.parent))
    try:
        if store.is_sqlite:
            _copy_sqlite(home / STORE_FILE, draft / STORE_FILE)
        else:
            _dump_postgres(store, draft / POSTGRES_DUMP)
        for name in (SETTINGS_FILE, PROFILES_FILE):
            if (home / name).exists():
                shutil.copy(home / name, draft / name)
        if (home / RECEIPTS_FOLDER).exists():
            shutil.copytree(home / RECEIPTS_FOLDER, draft / RECEIPTS_FOLDER, ignore=shutil.ignore_patterns("*.partial"))
        for path in (*draft.rglob("*"), draft):
            sync(path)
        draft.replace(destination)
        sync(destination.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return destination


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
