"""Read a snapshot, recomputing it first if it is dirty."""

from typing import NamedTuple, cast

import orjson

from memsync_pipeline.errors import RefreshFailed
from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import SCHEMA_VERSION, Snapshot
from memsync_pipeline.snapshots.freshness import fingerprint
from memsync_pipeline.store import Row, Store
from memsync_pipeline.synthesis.synthesisers import open_synthesiser


class StoredSnapshot(NamedTuple):
    """Version 0 is the empty snapshot of a scope that has never had a memory."""

    scope: Scope
    version: int
    watermark: int
    computed_at: str
    content: str
    recomputed: bool = False
    """This read changed the store, so a publish is due."""

    def json(self) -> bytes:
        """The snapshot JSON. The content is passed on unparsed, which keeps a clean read cheap."""
        head = {
            "schema_version": SCHEMA_VERSION,
            "scope": self.scope.kind,
            "tenant_id": self.scope.tenant_id,
            "user_id": self.scope.user_id,
            "version": self.version,
            "watermark": self.watermark,
            "computed_at": self.computed_at,
        }
        return orjson.dumps(head)[:-1] + b"," + self.content[1:].encode()

    def parsed(self) -> Snapshot:
        return cast(Snapshot, orjson.loads(self.json()))


def _query(pending: str) -> str:
    return f"""
        SELECT s.version, s.watermark, s.computed_at, n.content, s.fingerprint, s.dirty_since, {pending} AS pending
        FROM (SELECT 1) one
        LEFT JOIN scopes s ON s.tenant_id = :tenant_id AND s.user_id = :user_id
        LEFT JOIN snapshots n ON n.scope_id = s.scope_id AND n.version = s.version"""


_PENDING = "EXISTS (SELECT 1 FROM changes WHERE tenant_id = :tenant_id AND {})"
_QUERIES = {
    "tenant": _query(_PENDING.format("op <> 'recall'")),
    # Another user's linked change may undermine this user's decisions.
    "user": _query(_PENDING.format("user_id = :user_id AND op <> 'recall'") + " OR " + _PENDING.format("linked = 1")),
}


def _read(store: Store, scope: Scope) -> Row:
    with store.read() as db:
        return db.run(_QUERIES[scope.kind], **scope.key).one()


def clean_snapshot(store: Store, scope: Scope) -> StoredSnapshot | None:
    """The stored snapshot if it is up to date, by one indexed query."""
    row = _read(store, scope)
    if row.content is None or row.pending or row.dirty_since or row.fingerprint != fingerprint(store):
        return None
    return StoredSnapshot(scope, *row[:4])


def read_snapshot(
    store: Store, scope: Scope, *, force: bool = False, deadline_seconds: float | None = None
) -> StoredSnapshot:
    """The snapshot with every change that was committed before this call. The caller publishes if `recomputed`."""
    if not force and (clean := clean_snapshot(store, scope)):
        return clean
    from memsync_pipeline.pipeline.refresh import refresh_scopes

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
    row = _read(store, scope)
    if row.content is None:
        return _empty(store, scope)
    return StoredSnapshot(scope, row.version, row.watermark, row.computed_at, row.content, recomputed=True)


def _empty(store: Store, scope: Scope) -> StoredSnapshot:
    from memsync_pipeline.model.evidence import Evidence
    from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser

    content = BuiltinSynthesiser(store.settings).synthesise(Evidence(scope, None, [], {}, {}))["content"]
    return StoredSnapshot(scope, 0, 0, times.to_stored(times.now()), orjson.dumps(content).decode())
