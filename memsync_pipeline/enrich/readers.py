"""Which model reads memories, and which memories it has yet to read."""

import logging

from memsync_pipeline.errors import ModelUnavailable
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store
from memsync_pipeline.text.reader import Reader, first_pass, has_base_model, load_reader

VERSION = 2
"""Raise this when enrichment makes something else of the same readings, so that stored memories are read again."""
FIRST_PASS_STAMP = "first-pass"

_log = logging.getLogger(__name__)


def choose_reader(settings: Settings) -> Reader:
    """The reader, or the first pass where that is off or lacks its base model. Never uses the network."""
    if settings.reader and has_base_model(settings.model_folder):
        try:
            return load_reader(settings.model_folder)
        except ModelUnavailable as error:
            _log.warning("The first pass stands in for the reader. %s", error)
    return first_pass()


def stamp(identity: str) -> str:
    """What `facts.reader` holds for a memory that this model read."""
    return f"{identity}.{VERSION}"


def is_outdated(stored: str, current: str) -> bool:
    """What the reader found is kept while only the first pass is at hand."""
    is_better = current.startswith(FIRST_PASS_STAMP) and not stored.startswith(FIRST_PASS_STAMP)
    return stored != current and not (is_better and stored.endswith(f".{VERSION}"))


def queue_outdated(store: Store, current: str, tenant_id: str | None = None, user_id: str | None = None) -> None:
    """Log a change for each memory that `current` should read again. The log then keeps the place, across kills."""
    outdated, stored = [], ""
    with store.read() as db:
        # One look-up for each model that has read anything.
        while stored := db.value("SELECT min(reader) FROM facts WHERE reader > :last", last=stored):
            outdated += [stored] * is_outdated(stored, current)
    if not outdated:
        return
    selected = "AND s.tenant_id = :tenant " * bool(tenant_id) + "AND s.user_id = :user " * bool(user_id)
    with store.write() as db:
        db.run(
            f"""INSERT INTO changes (tenant_id, user_id, op, row_id)
                SELECT s.tenant_id, s.user_id, 'check', f.memory_id
                FROM facts f JOIN scopes s ON s.scope_id = f.scope_id
                WHERE f.reader IN :outdated {selected} EXCEPT
                SELECT tenant_id, user_id, op, row_id FROM changes ORDER BY 4""",
            outdated=outdated,
            tenant=tenant_id,
            user=user_id,
        )
