"""Check that every stored version can be read, and that current snapshots cite what their scope holds."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_LISTS, each_insight
from memsync_pipeline.operations.verification.damage import Damage, is_json
from memsync_pipeline.snapshots.retention import drop_versions
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.scopes import lock_scopes, material_change, move_cursors, scope_ids
from memsync_pipeline.text.masking import MARKERS

Content = dict[str, Any]


def check_snapshots(store: Store, tenant_id: str, *, repair: bool) -> list[Damage]:
    """A repair drops the damaged versions and dirties their scopes, for the next refresh to write again."""
    found: list[Damage] = []
    damaged: dict[int, list[int]] = {}
    torn: list[tuple[int]] = []
    with store.read() as db:
        for scope in db.all("SELECT * FROM scopes WHERE tenant_id = :tenant ORDER BY user_id", tenant=tenant_id):
            if not _stages_are_readable(db, scope):
                name = Scope.from_key(scope.tenant_id, scope.user_id)
                found.append(Damage("snapshots", f"The stored sample or synthesis of {name} cannot be read."))
                damaged[scope.scope_id] = []
                torn.append((scope.scope_id,))
            for damage, snapshot_id in _check_scope(db, scope):
                found.append(damage)
                damaged.setdefault(scope.scope_id, []).extend([snapshot_id] if snapshot_id else [])
    if repair and damaged:
        with store.lock("tenant", tenant_id), store.write() as db:
            tenant_scope_id = scope_ids(db, tenant_id, [""]).get("", 0)
            lock_scopes(db, {tenant_scope_id, *damaged})
            drop_versions(db, [snapshot_id for ids in damaged.values() for snapshot_id in ids])
            for table in ("samples", "syntheses"):
                db.many(f"DELETE FROM {table} WHERE scope_id = ?", torn)
            move_cursors(db, tenant_scope_id, {scope_id: material_change() for scope_id in damaged})
    return found


def _stages_are_readable(db: Db, scope: Row) -> bool:
    picks = db.column("SELECT picks FROM samples WHERE scope_id = :id", id=scope.scope_id)
    synthesis = db.first("SELECT content_groups, topic_titles FROM syntheses WHERE scope_id = :id", id=scope.scope_id)
    return all(map(is_json, (*picks, *(synthesis or ()))))


def _check_scope(db: Db, scope: Row) -> Iterator[tuple[Damage, int | None]]:
    name = Scope.from_key(scope.tenant_id, scope.user_id)
    versions = db.all("SELECT snapshot_id, version, content FROM snapshots WHERE scope_id = :id", id=scope.scope_id)
    for snapshot_id, version, text in versions:
        if (content := _parsed(text)) is None:
            yield Damage("snapshots", f"Version {version} of {name} cannot be read."), snapshot_id
        elif version == scope.version and (fault := _citation_fault(db, scope, content)):
            yield Damage("citations", f"The snapshot of {name} {fault}."), snapshot_id
    if scope.dirty_since is None and scope.version and scope.version not in {row.version for row in versions}:
        yield Damage("snapshots", f"The snapshot of {name} is missing."), None


def _parsed(text: str) -> Content | None:
    def has(items: Any, **kinds: type) -> bool:
        return isinstance(items, list) and all(
            isinstance(item, dict) and all(isinstance(item.get(key), kind) for key, kind in kinds.items())
            for item in items
        )

    try:
        content: Content = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    whole = (
        has([content], summary=str, memory_ids=list)
        and has(content.get("memories"), memory_id=int, source_id=str, excerpt=str)
        and "themes" in content  # an older version lacks the lists of newer kinds
        and all(has(content.get(name, []), id=str, memory_ids=list) for name in INSIGHT_LISTS.values())
    )
    return content if whole else None


def _citation_fault(db: Db, scope: Row, content: Content) -> str | None:
    quoted = {memory["memory_id"]: memory for memory in content["memories"]}
    for _, insight in each_insight(content):
        # A tenant's snapshot only counts what is private, or everything under `min_users`.
        if scope.user_id and not insight["memory_ids"]:
            return "has an insight that cites nothing"
        if any(not isinstance(memory_id, int) or memory_id not in quoted for memory_id in insight["memory_ids"]):
            return "cites a memory that it does not list"
    rows = db.all(
        """SELECT f.memory_id, f.source_id, m.text FROM facts f LEFT JOIN memories m ON m.memory_id = f.memory_id
           WHERE f.memory_id IN :ids AND :scope IN (f.scope_id, f.tenant_scope_id)""",
        ids=list(quoted),
        scope=scope.scope_id,
    )
    if scope.removal_cursor <= scope.content_cursor and (foreign := quoted.keys() - {row.memory_id for row in rows}):
        return f"cites memory {min(foreign)}, which is not one of its own"
    if scope.material_cursor > scope.content_cursor:
        return None  # a cited memory may have been edited since
    misquoted = {row.memory_id for row in rows if not _quotes(quoted[row.memory_id], row)}
    if misquoted:
        pending = "SELECT row_id FROM changes WHERE tenant_id = :tenant AND op NOT IN ('event', 'recall')"
        misquoted -= set(db.column(pending, tenant=scope.tenant_id))
    return f"misquotes memory {min(misquoted)}" if misquoted else None


def _quotes(citation: Content, memory: Row) -> bool:
    def squeezed(text: object) -> str:
        return "".join(str(text).split())

    text = squeezed(memory.text)
    pieces = re.split("|".join(map(re.escape, ("…", *MARKERS))), squeezed(citation["excerpt"]))
    return citation["source_id"] == memory.source_id and all(piece in text for piece in pieces)
