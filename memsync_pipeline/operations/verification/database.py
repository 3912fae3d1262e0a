"""Check the database itself. What is found here cannot be mended from the store's own rows."""

import re
from pathlib import Path

from memsync_pipeline.errors import StoreError
from memsync_pipeline.operations.status import STORE_LOST, is_lost
from memsync_pipeline.operations.verification.damage import Damage
from memsync_pipeline.store import Store, migrations

_MIGRATIONS = Path(migrations.__file__).parent
_SQLITE_TRIGGERS = "SELECT name FROM sqlite_master WHERE type = 'trigger'"
_POSTGRES_TRIGGERS = """SELECT CAST(t.tgname AS TEXT) FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = current_schema() AND t.tgenabled <> 'D'"""


def check_database(store: Store) -> list[Damage]:
    return _check_file(store) or _check_triggers(store) or _check_not_lost(store)


def _check_file(store: Store) -> list[Damage]:
    if not store.is_sqlite:
        return []
    try:
        with store.read() as db:
            first = db.value("PRAGMA integrity_check(1)")
    except StoreError as error:
        if "malformed" not in str(error):
            raise
        first = "it is malformed"
    advice = "Restore a backup, or try the sqlite3 shell's `.recover`."
    return (
        []
        if first == "ok"
        else [Damage("database", f"The SQLite file is corrupt ({' '.join(first.split())}). {advice}")]
    )


def _check_triggers(store: Store) -> list[Damage]:
    """Without its triggers the store takes writes and dirties nothing, so monitoring would see no lag."""
    scripts = _MIGRATIONS.glob(f"*/*.{store.engine.dialect.name}.sql")
    expected = {name for path in scripts for name in re.findall(r"CREATE TRIGGER (\w+)", path.read_text("utf-8"))}
    with store.read() as db:
        missing = expected.difference(db.column(_SQLITE_TRIGGERS if db.is_sqlite else _POSTGRES_TRIGGERS))
    if not missing:
        return []
    message = f"Triggers are missing or disabled: {', '.join(sorted(missing))}. Their SQL is in {_MIGRATIONS}."
    return [Damage("database", message)]


def _check_not_lost(store: Store) -> list[Damage]:
    """A repair would publish the empty store over all that is left."""
    return [Damage("database", STORE_LOST)] if is_lost(store) else []
