"""Remove the bytes that deleted rows leave behind in a database's files."""

import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from memsync_pipeline.errors import StoreError
from memsync_pipeline.store import Store
from memsync_pipeline.store.admin import unused_bytes
from memsync_pipeline.store.database import BUSY_SECONDS, STORE_FILE

READER_WAIT_SECONDS = 60.0


def scrub_store(store: Store) -> None:
    if store.is_sqlite:
        scrub_sqlite(store.settings.home / STORE_FILE)
        return
    with store.read() as db:
        names = db.column("SELECT quote_ident(tablename) FROM pg_tables WHERE schemaname = current_schema()")
    with store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # ANALYZE too, since the planner's statistics hold sample values.
        connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(names)}")


def unscrubbed(store: Store) -> list[str]:
    """Where such bytes may stay even so."""
    if store.is_sqlite:
        return []
    places = ["PostgreSQL's write-ahead log, replicas, planner statistics and freed pages, until it overwrites them."]
    if (store.settings.home / STORE_FILE).exists():
        places.append(f"Everything in the unused {STORE_FILE} of the home folder. Delete that file.")
    return places


def scrub_sqlite(path: Path) -> None:
    """Leave no deleted bytes in the file, and empty its write-ahead log. Others may have it open."""
    zeroing = [sys.executable, "-P", unused_bytes.__file__, str(path), str(BUSY_SECONDS)]
    is_clean = subprocess.run(zeroing, capture_output=True, check=False).returncode == 0
    try:
        with closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as connection:
            if not is_clean:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("VACUUM")
            # Writers wait while a checkpoint does, so wait for readers in short turns.
            connection.execute("PRAGMA busy_timeout = 200")
            deadline = time.monotonic() + READER_WAIT_SECONDS
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StoreError(f"Another program keeps a transaction open on {path}. End that transaction.")
                time.sleep(0.2)
    except sqlite3.Error as error:
        raise StoreError(f"Cannot rewrite {path}: {error}. It needs free disk space of twice its size.") from None
