"""The last stage: make a stored synthesis the snapshot, or move only the cursors, by compare-and-set."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.backfill import Backfill
from memsync_pipeline.snapshots.freshness import fingerprint, is_material
from memsync_pipeline.snapshots.insight_changes import record_changes
from memsync_pipeline.snapshots.private_history import guard_history
from memsync_pipeline.store import Db, Row, Store, outbox
from memsync_pipeline.store.failures import clear_failures, record_failure
from memsync_pipeline.store.scopes import ScopeState, lock_states

Outcome = Literal["rewritten", "advanced", "waiting"]
"""`waiting`: the changes are material and there is no synthesis of them to commit."""


class _Taken(NamedTuple):
    state: ScopeState
    synthesis: Row
    version: int
    snapshot_id: int
    at: str


def commit(store: Store, scopes: Collection[Scope]) -> dict[Scope, Outcome]:
    current = fingerprint(store)
    outcomes: dict[Scope, Outcome] = {}
    with store.write() as db:
        states = lock_states(db, scopes)
        pending = {
            row.scope_id: row
            for row in db.all(
                """SELECT scope_id, change_cursor, fingerprint, watermark, forced, provisional, fallback_reason, usage,
                       content FROM syntheses WHERE scope_id IN :ids AND content IS NOT NULL ORDER BY scope_id"""
                + db.locking("UPDATE"),
                ids=[state.scope_id for state in states],
            )
        }
        advanced, moved, taken, backfill = [], [], [], Backfill(db)
        for state in states:
            synthesis = pending.get(state.scope_id)
            if synthesis and synthesis.change_cursor >= state.snapshot_cursor:
                taken.append(new := _take(db, state, synthesis, backfill, store.settings))
                outcomes[state.scope] = "rewritten" if synthesis.forced or new.version != state.version else "advanced"
                moved.append((state, synthesis.change_cursor, synthesis.watermark))
            elif is_material(db, state, store.settings, current):
                outcomes[state.scope] = "waiting"
            else:
                outcomes[state.scope] = "advanced"
                advanced.append(state.scope)
                if state.change_cursor > state.snapshot_cursor:
                    moved.append((state, state.change_cursor, state.highest_id))
        _make_current(db, taken)
        db.many(
            """UPDATE scopes SET snapshot_cursor = ?, watermark = ?,
                   dirty_since = CASE WHEN dirty_cursor > ? THEN dirty_since END WHERE scope_id = ?""",
            ((cursor, max(watermark, state.watermark), cursor, state.scope_id) for state, cursor, watermark in moved),
        )
        db.many("UPDATE syntheses SET content = NULL WHERE scope_id = ?", ((scope_id,) for scope_id in pending))
        clear_failures(db, advanced, provisional_too=False)
        outbox.mark_unpublished(db, outbox.SCOPE, (state.scope_id for state, _, _ in moved))
    return outcomes


def _take(db: Db, state: ScopeState, synthesis: Row, backfill: Backfill, settings: Settings) -> _Taken:
    now = times.to_stored(times.now())
    earlier = db.first(
        "SELECT snapshot_id, content FROM snapshots WHERE scope_id = :id AND version = :version",
        id=state.scope_id,
        version=state.version,
    )
    if earlier and earlier.content == synthesis.content:
        version, snapshot_id = state.version, earlier.snapshot_id
    else:
        version = state.version + 1
        snapshot_id = db.value(
            """INSERT INTO snapshots (scope_id, version, watermark, computed_at, content)
               VALUES (:id, :version, :watermark, :now, :content) RETURNING snapshot_id""",
            id=state.scope_id,
            version=version,
            watermark=max(synthesis.watermark, state.watermark),
            now=now,
            content=synthesis.content,
        )
        is_backfill = backfill.test_for(state, synthesis.watermark)
        record_changes(db, state, snapshot_id, orjson.loads(synthesis.content), is_backfill)
    if not state.user_id:
        guard_history(db, state, version, settings)
    return _Taken(state, synthesis, version, snapshot_id, now)


def _make_current(db: Db, taken: list[_Taken]) -> None:
    usages = [(new.snapshot_id, new.at, new.synthesis.usage) for new in taken if new.synthesis.usage]
    db.insert("model_usage", ("snapshot_id", "computed_at", "usage"), usages)
    changed = (new.snapshot_id for new in taken if new.synthesis.usage or new.version != new.state.version)
    outbox.mark_unpublished(db, outbox.VERSION, changed)
    db.many(
        "UPDATE scopes SET version = ?, content_cursor = ?, fingerprint = ?, computed_at = ? WHERE scope_id = ?",
        ((n.version, n.synthesis.change_cursor, n.synthesis.fingerprint, n.at, n.state.scope_id) for n in taken),
    )
    clear_failures(db, [new.state.scope for new in taken if not new.synthesis.provisional], provisional_too=True)
    for state, synthesis, *_ in taken:
        if synthesis.provisional:
            reason = synthesis.fallback_reason or "unknown"
            message = f"The model gave no answer: {reason}. The built-in result stands in."
            record_failure(db, state.scope, message, provisional=True)
