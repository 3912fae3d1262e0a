"""Read a stored snapshot, and tell whether it is up to date."""

from typing import NamedTuple, cast

import orjson

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import SCHEMA_VERSION, Snapshot
from memsync_pipeline.snapshots.freshness import fingerprint
from memsync_pipeline.store import Row, Store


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
        """The snapshot JSON. Parsing the content to write it again would add a third to a clean read over HTTP."""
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


def read_stored(store: Store, scope: Scope) -> Row:
    with store.read() as db:
        return db.all(_QUERIES[scope.kind], **scope.key)[0]


def clean_snapshot(store: Store, scope: Scope) -> StoredSnapshot | None:
    """The stored snapshot if it is up to date, by one indexed query."""
    row = read_stored(store, scope)
    if row.content is None or row.pending or row.dirty_since or row.fingerprint != fingerprint(store):
        return None
    return StoredSnapshot(scope, *row[:4])
