"""Faults of the database itself, which cannot be mended from the store's own rows."""

import re
from pathlib import Path

from memsync_pipeline.errors import StoreError
from memsync_pipeline.store import Store, migrations

_MIGRATIONS = Path(migrations.__file__).parent
_SQLITE_TRIGGERS = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
_POSTGRES_TRIGGERS = """SELECT CAST(t.tgname AS TEXT) FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = current_schema() AND t.tgenabled <> 'D'"""


def corruption(store: Store) -> str | None:
    if not store.is_sqlite:
        return None
    try:
        with store.read() as db:
            first = db.value("PRAGMA integrity_check(1)")
    except StoreError as error:
        if "malformed" not in str(error):
            raise
        first = "it is malformed"
    advice = "Restore a backup, or try the sqlite3 shell's `.recover`."
    return None if first == "ok" else f"The SQLite file is corrupt ({' '.join(first.split())}). {advice}"


def missing_triggers(store: Store) -> str | None:
    """Without its triggers the store takes writes and dirties nothing, so monitoring would see no lag."""
    scripts = "\n".join(p.read_text("utf-8") for p in sorted(_MIGRATIONS.glob(f"*/*.{store.engine.dialect.name}.sql")))
    last = {name: verb for verb, name in re.findall(r"(CREATE|DROP) TRIGGER (?:IF EXISTS )?(\w+)", scripts)}
    with store.read() as db:
        present = db.column(_SQLITE_TRIGGERS if db.is_sqlite else _POSTGRES_TRIGGERS)
    missing = ", ".join(sorted(name for name, verb in last.items() if verb == "CREATE" and name not in present))
    return f"Triggers are missing or disabled: {missing}. Their SQL is in {_MIGRATIONS}." if missing else None
