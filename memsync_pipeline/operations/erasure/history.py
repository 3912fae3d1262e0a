"""Drop the snapshot versions and feed entries that hold something erased, and keep the others."""

from collections.abc import Collection, Iterator
from typing import Any

import orjson

from memsync_pipeline.model.fields import dump_json
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure.traces import Traces, wordings, words_of
from memsync_pipeline.snapshots.insight_changes import WITHDRAWN
from memsync_pipeline.snapshots.retention import drop_versions
from memsync_pipeline.store import Db, Row, outbox
from memsync_pipeline.store.queries import column_json, run_in, select_in
from memsync_pipeline.synthesis.drafts import BUILTIN
from memsync_pipeline.why.findings import attribution

_NAMED_FROM_A_SAMPLE = {"theme": "themes", "trend": "trends"}
"""The other kinds of insight take their words only from the memories that they cite."""
_LISTS_OF_IDS = ("memory_ids", "resolved_memory_ids")


def drop_history(db: Db, scope_ids: Collection[int]) -> int:
    """All of it, for scopes that are erased themselves. Returns the number of versions."""
    versions, announced = [], set()
    for scope_id in scope_ids:
        versions += db.column("SELECT snapshot_id FROM snapshots WHERE scope_id = :id", id=scope_id)
        announced.update(db.column("SELECT snapshot_id FROM insight_changes WHERE scope_id = :id", id=scope_id))
    drop_versions(db, versions)
    run_in(db, "DELETE FROM insight_changes WHERE scope_id IN :keys", scope_ids)
    outbox.mark_unpublished(db, outbox.VERSION, announced.difference(versions))
    return len(versions)


def prune_history(db: Db, scope_id: int, traces: Traces) -> int:
    """Call it once the memories are deleted. Returns the number of versions dropped.

    A version that only counted or sampled an erased memory stays, without its id.
    """
    if not traces.memory_ids:
        return 0
    since = {"id": scope_id, "first": min(traces.memory_ids)}
    query = "SELECT snapshot_id, content FROM snapshots WHERE scope_id = :id AND watermark >= :first"
    versions = {row.snapshot_id: column_json(row.content, dict) for row in db.all(query, **since)}
    before = db.value("SELECT max(version) FROM snapshots WHERE scope_id = :id AND watermark < :first", **since)
    entries = db.all(
        """SELECT change_id, snapshot_id, change, kind, title, text, memory_ids FROM insight_changes
           WHERE scope_id = :id AND version > :before ORDER BY change_id""",
        id=scope_id,
        before=before or 0,
    )
    cited = {entry.change_id: set(column_json(entry.memory_ids, list)) for entry in entries}
    others = set().union(*cited.values(), *(content.get("memory_ids", ()) for content in versions.values()))
    # A word that a surviving memory beside it has too gives nothing away.
    own_words = words_of(traces.texts) - words_of(wordings(db, "memories", others))

    held = {key for key, content in versions.items() if _holds(content, traces, own_words)}
    drop_versions(db, sorted(held))
    for snapshot_id in versions.keys() - held:
        _unlist(db, snapshot_id, versions[snapshot_id], traces.memory_ids)
    titles = set()
    for entry in entries:
        version = versions.get(entry.snapshot_id, {})
        # An ending repeats the title that its insight was last announced with.
        repeats = entry.change == "ended" and entry.title in titles
        if repeats or cited[entry.change_id] & traces.memory_ids or _echoes(entry, version, traces, own_words):
            titles |= {entry.title} - {""}
            _withdraw(db, entry, cited[entry.change_id], traces.memory_ids)
    return len(held)


def scopes_silent_on(db: Db, user: Scope) -> set[tuple[int, int]]:
    """The id and version of each scope whose history does not name the user. It reads all of the tenant's."""
    scopes = _versions(db, user.tenant_id)
    naming = set()
    for table, column, name in _names(user):
        query = f"SELECT scope_id FROM {table} WHERE scope_id IN :keys AND replace({column}, :name, '') <> {column}"
        naming |= {row.scope_id for row in select_in(db, query, sorted(dict(scopes)), name=name)}
    return {(scope_id, version) for scope_id, version in scopes if scope_id not in naming}


def unname_user(db: Db, user: Scope, silent: set[tuple[int, int]]) -> None:
    """Other users' snapshots name whoever contested a decision of theirs. `silent` was read before writers waited."""
    scope_ids = [scope_id for scope_id, _ in _versions(db, user.tenant_id) - silent]
    for table, column, name in _names(user):
        without = f"replace({column}, :name, ' of another user')"
        query = f"""UPDATE {table} SET {column} = {without} WHERE scope_id IN :keys AND {column} <> {without}
                    RETURNING scope_id, snapshot_id"""
        rows = select_in(db, query, scope_ids, name=name)
        outbox.mark_unpublished(db, outbox.VERSION, {row.snapshot_id for row in rows})
        outbox.mark_unpublished(db, outbox.SCOPE, {row.scope_id for row in rows})


def _versions(db: Db, tenant_id: str) -> set[tuple[int, int]]:
    rows = db.all("SELECT scope_id, version FROM scopes WHERE tenant_id = :tenant", tenant=tenant_id)
    return {(row.scope_id, row.version) for row in rows}


def _names(user: Scope) -> list[tuple[str, str, str]]:
    """Each table and column that may name the user, and how."""
    name = attribution(user.key["user_id"])
    return [("snapshots", "content", dump_json(name)[1:-1]), ("insight_changes", "text", name)]


def _holds(content: dict[str, Any], traces: Traces, own_words: set[str]) -> bool:
    if "memories" not in content:
        return True  # damaged, so nothing can be ruled out
    sampled = traces.memory_ids.intersection(content["memory_ids"])
    return bool(
        any(memory["memory_id"] in traces.memory_ids for memory in content["memories"])
        or sampled & traces.forgotten_ids
        # A language model may put anything that it was shown in other words.
        or (_is_by_a_model(content) and sampled - traces.boilerplate_ids)
        or own_words & words_of(_prose([content[name] for name in _NAMED_FROM_A_SAMPLE.values()]))
    )


def _is_by_a_model(content: dict[str, Any]) -> bool:
    return bool(content.get("synthesiser", BUILTIN) != BUILTIN)


def _prose(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in ("title", "text") if key in value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _prose(item)


def _echoes(entry: Row, version: dict[str, Any], traces: Traces, own_words: set[str]) -> bool:
    """Whether an entry has the words of an erased memory that it does not cite."""
    if entry.kind not in _NAMED_FROM_A_SAMPLE and not _is_by_a_model(version):
        return False
    is_unknown = not traces.forgotten_ids.isdisjoint(version.get("memory_ids", ()))
    return bool(entry.title) and (is_unknown or not own_words.isdisjoint(words_of((entry.title, entry.text))))


def _unlist(db: Db, snapshot_id: int, content: dict[str, Any], erased: set[int]) -> None:
    kept = {name: [key for key in content[name] if key not in erased] for name in _LISTS_OF_IDS}
    if any(kept[name] != content[name] for name in kept):
        query = "UPDATE snapshots SET content = :content WHERE snapshot_id = :id"
        db.run(query, content=orjson.dumps(content | kept).decode(), id=snapshot_id)
        outbox.mark_unpublished(db, outbox.VERSION, [snapshot_id])


def _withdraw(db: Db, entry: Row, cited: set[int], erased: set[int]) -> None:
    """An entry that is about other memories too may be an unread alert, so it loses only its words."""
    if cited and cited <= erased:
        db.run("DELETE FROM insight_changes WHERE change_id = :id", id=entry.change_id)
    else:
        db.run(
            "UPDATE insight_changes SET title = '', text = :text, memory_ids = :ids WHERE change_id = :id",
            text=WITHDRAWN,
            ids=orjson.dumps(sorted(cited - erased)).decode(),
            id=entry.change_id,
        )
    outbox.mark_unpublished(db, outbox.VERSION, [entry.snapshot_id])
