"""Take private memories out of the history that a tenant wrote before it was guarded.

That is before it had a second user, under `quote_private`, or with release 0.1.0. Its users' histories stay.
"""

from memsync_pipeline.sample.privacy import is_guarded, unquotable
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.retention import drop_versions
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.store.queries import column_json, select_in
from memsync_pipeline.store.scopes import ScopeState

WITHHELD = "It may have quoted a private memory."


def guard_history(db: Db, tenant: ScopeState, version: int, settings: Settings) -> None:
    """Call it as the tenant commits `version`, when every memory has been read."""
    mark = "UPDATE scopes SET unguarded_version = :version WHERE scope_id = :id"
    if not is_guarded(db, tenant.scope, settings):
        db.run(mark, version=version, id=tenant.scope_id)
    elif last := db.value("SELECT unguarded_version FROM scopes WHERE scope_id = :id", id=tenant.scope_id):
        safe = _drop_quoting_versions(db, tenant, min(last, version - 1), settings)
        _withhold_entries(db, tenant, last, safe, settings)
        db.run(mark, version=0, id=tenant.scope_id)


def _drop_quoting_versions(db: Db, tenant: ScopeState, last: int, settings: Settings) -> set[int]:
    """Returns the versions that stay."""
    safe = set()
    query = "SELECT snapshot_id, version, content FROM snapshots WHERE scope_id = :id AND version <= :last"
    for snapshot_id, version, stored in db.all(query, id=tenant.scope_id, last=last):
        content = column_json(stored, dict)
        cited = [memory["memory_id"] for memory in content.get("memories", ())]
        # A title may take its words from any sampled memory.
        sample = select_in(db, "SELECT signals FROM facts WHERE memory_id IN :keys", content.get("memory_ids", ()))
        if any("private" in row.signals.split() for row in sample) or unquotable(db, tenant.scope, cited, settings):
            drop_versions(db, [snapshot_id])
        else:
            safe.add(version)
    return safe


def _withhold_entries(db: Db, tenant: ScopeState, last: int, safe: set[int], settings: Settings) -> None:
    """They may be unread alerts, so they lose only their words."""
    entries = db.all(
        """SELECT change_id, snapshot_id, version, change, kind, title, memory_ids FROM insight_changes
           WHERE scope_id = :id AND title <> '' AND (version <= :last OR change = 'ended') ORDER BY change_id""",
        id=tenant.scope_id,
        last=last,
    )
    cited = {entry.change_id: column_json(entry.memory_ids, list) for entry in entries}
    private = unquotable(db, tenant.scope, {key for keys in cited.values() for key in keys}, settings)
    withheld, titles = [], set()
    for entry in entries:
        is_sampled = entry.kind in ("theme", "trend") and entry.version not in safe
        # An ending repeats the title that its insight was last announced with.
        echoes = entry.title in titles if entry.change == "ended" else is_sampled
        if echoes or not private.isdisjoint(cited[entry.change_id]):
            withheld.append(entry)
            titles.add(entry.title)
    db.many(
        "UPDATE insight_changes SET title = '', text = ?, memory_ids = '[]' WHERE change_id = ?",
        ((WITHHELD, entry.change_id) for entry in withheld),
    )
    outbox.mark_unpublished(db, outbox.VERSION, {entry.snapshot_id for entry in withheld})
