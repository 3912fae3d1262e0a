"""Note what the warehouse must publish again."""

from collections.abc import Iterable

from memsync_pipeline.store.database import Db

SCOPE = "scope"
"""Keyed by `scope_id`: the current snapshot and the stage outputs."""
VERSION = "version"
"""Keyed by `snapshot_id`: one version in the history."""
MEMORY = "memory"
"""Keyed by `memory_id`."""


def mark_unpublished(db: Db, kind: str, keys: Iterable[int]) -> None:
    """Call this in the transaction that changes or deletes the rows."""
    db.insert("outbox", ("kind", "row_key"), ((kind, key) for key in keys))
