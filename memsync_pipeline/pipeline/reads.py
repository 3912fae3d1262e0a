"""Reads that first apply the writes which they must reflect."""

import orjson

from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.pipeline.refresh import publish, refresh_scopes
from memsync_pipeline.snapshots.stored import StoredSnapshot, clean_snapshot, read_stored
from memsync_pipeline.store import Store
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.synthesis.synthesisers import open_synthesiser


def read_snapshot(
    store: Store, scope: Scope, *, force: bool = False, deadline_seconds: float | None = None
) -> StoredSnapshot:
    """The snapshot with every change that was committed before this call. The caller publishes if `recomputed`."""
    if not force and (clean := clean_snapshot(store, scope)):
        return clean

    synthesiser = open_synthesiser(store, deadline_seconds=deadline_seconds)
    # Callers queue here, and all but the first find the work done.
    with store.lock("read", repr(scope)):
        if not force and (clean := clean_snapshot(store, scope)):
            return clean
        result = refresh_scopes(store, [scope], synthesiser, "force" if force else "needed")
    if scope in result.failed:
        raise RefreshFailed(
            f"The snapshot of {scope} is out of date and could not be recomputed. {result.failed[scope]}. "
            "`memsync status` lists failing scopes."
        )
    row = read_stored(store, scope)
    if row.content is None:
        return _empty(store, scope)
    return StoredSnapshot(scope, row.version, row.watermark, row.computed_at, row.content, recomputed=True)


def _empty(store: Store, scope: Scope) -> StoredSnapshot:
    content = BuiltinSynthesiser(store.settings).synthesise(Evidence(scope, None, [], {}, {}))["content"]
    return StoredSnapshot(scope, 0, 0, times.to_stored(times.now()), orjson.dumps(content).decode())


def published_snapshot(store: Store, scope: Scope, *, force: bool = False) -> StoredSnapshot:
    """As `read_snapshot`, and the warehouse then agrees with it."""
    stored = read_snapshot(store, scope, force=force)
    if stored.recomputed:
        publish(store)
    return stored
