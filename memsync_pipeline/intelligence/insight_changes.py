"""Log the insights that appear, change or end from one version to the next."""

from memsync_pipeline.model.snapshot import SnapshotContent
from memsync_pipeline.store import Db
from memsync_pipeline.store.scopes import ScopeState


def record_changes(
    db: Db, state: ScopeState, snapshot_id: int, previous: SnapshotContent | None, current: SnapshotContent
) -> None:
    """Called in the transaction that commits a new version; `state` is the scope's before it."""
