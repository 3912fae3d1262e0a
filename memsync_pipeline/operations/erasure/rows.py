"""Remove a memory, a user or a tenant from every table, inside one transaction.

The caller holds the loaders' lock and the tenant's, so nothing is being loaded or enriched meanwhile.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from memsync_pipeline.enrich.topics.model import without_content
from memsync_pipeline.ingest.rejected import count_rejected
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure import tables
from memsync_pipeline.operations.erasure.history import drop_history
from memsync_pipeline.operations.erasure.loading import erase_loading_traces, record_erasure
from memsync_pipeline.operations.erasure.totals import subtract_memories, subtract_user
from memsync_pipeline.operations.erasure.traces import Traces
from memsync_pipeline.operations.erasure.why_plane import erase_records
from memsync_pipeline.snapshots.corrections import drop_emptied_corrections
from memsync_pipeline.snapshots.retention import drop_unused_labels
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.store.erased import erased_rows
from memsync_pipeline.store.keys import erase_keys
from memsync_pipeline.store.queries import in_scope
from memsync_pipeline.store.scopes import ScopeState, lock_states, material_change, move_cursors
from memsync_pipeline.why.links import queue_links

COUNTED = (
    "memories",
    "journal_entries",
    "events",
    "recalls",
    "rejected_rows",
    "excerpts",
    "snapshot_versions",
    "api_keys",
)

_LOOKED_UP_BY_UUID = ("memories", "journal", "tombstones")
_LOOKED_UP_BY_SOURCE_ID = (*_LOOKED_UP_BY_UUID, *tables.STREAMS, "loaded_memories", "rejected_rows")


class Subject(NamedTuple):
    """A tenant, a user, or a record by its source_id or UUID: of that user, or of the one user who has it."""

    tenant_id: str
    user_id: str | None = None
    source_id: str | None = None

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant_id, self.user_id)

    def __str__(self) -> str:
        return str(self.scope) if self.source_id is None else f"memory {self.source_id!r} of {self.scope}"


def is_stored(db: Db, subject: Subject) -> bool:
    if subject.source_id is not None:
        return bool(_source_ids(db, subject))
    return any(
        db.first(f"SELECT 1 FROM {table} WHERE {in_scope(subject.scope)} LIMIT 1", **subject.scope.key)
        for table in (*_LOOKED_UP_BY_SOURCE_ID, *tables.BOOKKEEPING, "api_keys")
    )


def was_erased(db: Db, subject: Subject) -> bool:
    return bool(erased_rows(db, [subject, _remembered(subject)]))


def _remembered(subject: Subject) -> Subject:
    """An id named without its user is noted under the empty user, or loaders would skip it for everyone else too."""
    return subject._replace(user_id="") if subject.source_id is not None and subject.user_id is None else subject


def owners_of(db: Db, subject: Subject) -> list[str]:
    """The users who have a record of the subject's id. Ids are unique only per user."""
    return [] if subject.source_id is None else sorted(_source_ids(db, subject))


def _source_ids(db: Db, subject: Subject) -> dict[str, set[str]]:
    """By user. It finds a memory that was deleted, too, since the history may still quote that."""
    found = defaultdict(set)
    for column, names in (("source_id", _LOOKED_UP_BY_SOURCE_ID), ("uuid", _LOOKED_UP_BY_UUID)):
        for table in names:
            query = f"SELECT user_id, source_id FROM {table} WHERE {in_scope(subject.scope)} AND {column} = :name"
            # An erased user's tombstone has no owner.
            for user_id, source_id in db.all(f"{query} AND user_id <> ''", name=subject.source_id, **subject.scope.key):
                found[user_id].add(source_id)
    return found


def erase_rows(db: Db, subject: Subject, traces: Traces) -> Counter[str]:
    """Returns the `COUNTED` rows, and as `equal_memories` the surviving copies of an erased memory's text."""
    # A writer of the cache locks its rows and then the memories; taking them in that order avoids a deadlock.
    db.lock_tables("model_cache")
    rejected_before = count_rejected(db)
    counts = (
        _erase_scope(db, subject.scope, traces) if subject.source_id is None else _erase_record(db, subject, traces)
    )
    record_erasure(db, *_remembered(subject))
    erase_loading_traces(db, *subject)
    counts["rejected_rows"] = max(0, rejected_before - count_rejected(db))
    if subject != Subject(subject.tenant_id):
        _forget_topics(db, subject.tenant_id)
        drop_emptied_corrections(db, subject.scope.tenant, traces.memory_ids)
    return counts


def _delete_records(db: Db, subject: Subject, traces: Traces, counts: Counter[str]) -> list[tuple[str, str]]:
    records = erase_records(db, subject.scope, subject.source_id, traces)
    counts.update("journal_entries" if record.memory_id is None else "memories" for record in records)
    return [(record.user_id, record.source_id) for record in records]


def _delete_activity(db: Db, where: str, key: dict[str, str], counts: Counter[str]) -> None:
    # Our own events, such as those that this very delete logged, are nothing that the receipt's reader stored.
    db.run(f"DELETE FROM events WHERE {where} AND origin = 'store'", **key)
    for table in tables.STREAMS:
        counts[table] += db.run(f"DELETE FROM {table} WHERE {where}", **key).rowcount


def _erase_record(db: Db, subject: Subject, traces: Traces) -> Counter[str]:
    counts: Counter[str] = Counter()
    by_user = _source_ids(db, subject)
    for user_id, source_id in _delete_records(db, subject, traces, counts):
        by_user[user_id].add(source_id)
    users = [Scope(subject.tenant_id, user_id) for user_id in by_user]
    for user in users:
        for source_id in by_user[user.key["user_id"]]:
            where, key = f"{in_scope(user)} AND source_id = :source_id", user.key | {"source_id": source_id}
            # The query that found this memory is also stored with every other hit of the same search.
            queries = f"SELECT query FROM recalls WHERE {where}"
            db.run(f"UPDATE recalls SET query = NULL WHERE {in_scope(user)} AND query IN ({queries})", **key)
            _delete_activity(db, where, key, counts)
            record_erasure(db, *user, source_id)
            erase_loading_traces(db, *user, source_id)

    scopes = [subject.scope.tenant, *users]
    if states := lock_states(db, scopes):
        tenant = next(state for state in states if not state.user_id)
        owners = [state for state in states if state.user_id]
        for owner in owners:
            counts["equal_memories"] += subtract_memories(db, owner, tenant, by_user[owner.user_id])
        _start_afresh(db, tenant, owners)
    _drop_outputs(db, scopes, states)
    return counts


def _erase_scope(db: Db, scope: Scope, traces: Traces) -> Counter[str]:
    counts: Counter[str] = Counter(api_keys=erase_keys(db, *scope))
    _delete_records(db, Subject(*scope), traces, counts)
    _delete_activity(db, in_scope(scope), scope.key, counts)
    # In PostgreSQL a new row may have been written since the deletes, and it keeps its place in the log.
    db.run(
        f"""DELETE FROM changes WHERE {in_scope(scope)} AND NOT CASE op
                WHEN 'event' THEN EXISTS (SELECT 1 FROM events WHERE event_id = row_id)
                WHEN 'recall' THEN EXISTS (SELECT 1 FROM recalls WHERE recall_id = row_id)
                ELSE EXISTS (SELECT 1 FROM memories WHERE memory_id = row_id AND {in_scope(scope)}) END""",
        **scope.key,
    )
    named = db.column(f"SELECT user_id FROM scopes WHERE {in_scope(scope)}", **scope.key)
    states = lock_states(db, {scope.tenant, *(Scope.from_key(scope.tenant_id, user_id) for user_id in named)})
    if scope.user_id is not None and states:
        tenant = next(state for state in states if not state.user_id)
        for user in (state for state in states if state.user_id):
            subtract_user(db, user, tenant)
        _start_afresh(db, tenant, [])
        _keep_links_queued(db, scope)
    _drop_outputs(db, [scope.tenant], states)
    counts["snapshot_versions"] += drop_history(db, [s.scope_id for s in states if s.user_id or scope.user_id is None])

    owned = f"scope_id IN (SELECT scope_id FROM scopes WHERE {in_scope(scope)})"
    outbox.mark_unpublished(db, outbox.MEMORY, db.column(f"SELECT memory_id FROM facts WHERE {owned}", **scope.key))
    for table in (*tables.ACTIVITY, *tables.DERIVED):
        db.run(f"DELETE FROM {table} WHERE {owned}", **scope.key)
    for table in ("scopes", *tables.NAMED_OUTPUTS, *(tables.TENANT_WIDE if scope.user_id is None else ())):
        db.run(f"DELETE FROM {table} WHERE {in_scope(scope)}", **scope.key)
    return counts


def _keep_links_queued(db: Db, erased: Scope) -> None:
    """The change that was to have the tenant's queued links resolved may have been logged under the erased user."""
    if db.first("SELECT 1 FROM link_queue WHERE tenant_id = :tenant_id LIMIT 1", **erased.key):
        others = "SELECT max(user_id) FROM scopes WHERE tenant_id = :tenant_id AND user_id <> :user_id"
        if user_id := db.value(others, **erased.key):
            queue_links(db, Scope(erased.tenant_id, user_id), [])


def _start_afresh(db: Db, tenant: ScopeState, users: Sequence[ScopeState]) -> None:
    """Dirty these scopes, and shut out a refresh that read them earlier: it stores nothing below `snapshot_cursor`."""
    move_cursors(db, tenant.scope_id, {state.scope_id: material_change() for state in users or [tenant]})
    db.many(
        "UPDATE scopes SET snapshot_cursor = change_cursor WHERE scope_id = ?",
        ((state.scope_id,) for state in (tenant, *users)),
    )


def _drop_outputs(db: Db, scopes: Sequence[Scope], states: Sequence[ScopeState]) -> None:
    # Otherwise a slow refresh could check its cursor before this transaction commits, and insert unseen.
    db.lock_tables("samples", "syntheses")
    for table in tables.OUTPUTS:
        db.many(f"DELETE FROM {table} WHERE scope_id = ?", ((state.scope_id,) for state in states))
    for table in tables.NAMED_OUTPUTS:
        db.many(f"DELETE FROM {table} WHERE tenant_id = ? AND user_id = ?", ((t, user or "") for t, user in scopes))
    outbox.mark_unpublished(db, outbox.SCOPE, (state.scope_id for state in states))


def _forget_topics(db: Db, tenant_id: str) -> None:
    """A topic of one memory has that memory's vector and hashed words as its centre."""
    drop_unused_labels(db, tenant_id)
    if model := db.value("SELECT model FROM topic_models WHERE tenant_id = :tenant", tenant=tenant_id):
        blank = without_content(bytes(model))
        db.run("UPDATE topic_models SET model = :model WHERE tenant_id = :tenant", model=blank, tenant=tenant_id)
