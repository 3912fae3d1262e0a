"""The raw journal: what was said, word for word. Entries are never edited, and reach no snapshot themselves."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.fields import exact_time, new_uuid, validated
from memsync_pipeline.model.scope import Scope, check_storable
from memsync_pipeline.model.times import now
from memsync_pipeline.model.why.meta import captured_meta, followed_meta, same_meta
from memsync_pipeline.model.why.records import Gate, Identity, NewEntry, RawRecord
from memsync_pipeline.search.index import update_index
from memsync_pipeline.search.ranking import Ranking, check_limit
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.memories import checked_time
from memsync_pipeline.store.queries import (
    hold,
    in_scope,
    insert_row,
    owned,
    select_in,
    writer_of,
)
from memsync_pipeline.store.records import StoredEntry, entry_columns
from memsync_pipeline.why.links import Owner, declared_links, links_naming, queue_links


class EntryHit(NamedTuple):
    """Without a query there is only the entry."""

    entry: StoredEntry
    score: float | None = None
    field: str | None = None
    excerpt: str | None = None

    def to_json(self) -> dict[str, Any]:
        return self.entry.to_json() | {"score": self.score, "field": self.field, "excerpt": self.excerpt}


class EntryResults(NamedTuple):
    hits: list[EntryHit]
    candidates: int
    """Entries that pass every condition, before the limit."""


def store_entries(store: Store, scope: Scope, entries: Sequence[NewEntry | Mapping[str, Any]]) -> list[StoredEntry]:
    """Store all of these or none. Sending the same entry again under its `id` gives the entry that is there."""
    user = Scope(scope.tenant_id, writer_of(scope))
    prepared = []
    for index, entry in enumerate(entries):
        try:
            new = validated(NewEntry, entry)
            prepared.append((new, _columns(new) | user.key))
        except InvalidInput as error:
            raise type(error)(f"records[{index}]: {error}" if len(entries) > 1 else str(error)) from None
    rows, added = [], []
    with store.write() as db:
        hold(db, "links", user.tenant_id)
        for new, columns in prepared:
            sql = f"SELECT * FROM journal WHERE {in_scope(user)} AND source_id = :source_id"
            row = db.first(sql, source_id=columns["source_id"], **user.key)
            if row is None:
                row = insert_row(db, "journal", columns)
                added.append(row)
            elif differing := _differences(new, StoredEntry.of(row)):
                raise InvalidInput(
                    f"id {row.source_id!r} belongs to an entry that differs in {', '.join(differing)}, "
                    "and entries cannot be edited. Use a new id."
                )
            rows.append(row)
        queue_entries(db, user, added)
    return [StoredEntry.of(row) for row in rows]


def store_entry(store: Store, scope: Scope, entry: NewEntry | Mapping[str, Any]) -> StoredEntry:
    return store_entries(store, scope, [entry])[0]


def _columns(new: NewEntry) -> dict[str, Any]:
    given = new.model_dump(exclude_none=True, exclude={"id", "text", "content", "meta"})
    content, at = new.checked_content(), exact_time(now())
    record = RawRecord(id=new_uuid(), content=content, memsync=Identity(source_id=new.id), **given)
    return entry_columns(record, None if new.meta is None else captured_meta(new.meta, "encode.store_raw", at), at)


def _differences(new: NewEntry, entry: StoredEntry) -> list[str]:
    """The fields of `new` that would be lost if it were taken for a retry of `entry`."""
    stored = entry.record()
    sent = new.model_dump(exclude_none=True, exclude={"id", "text", "content", "metadata", "meta"})
    same = {name: value == stored[name] for name, value in sent.items()}
    same["content"] = new.checked_content() == entry.content
    # The dream tick adds its own keys.
    same["metadata"] = not new.metadata or (
        isinstance(stored["metadata"], dict) and new.metadata.items() <= stored["metadata"].items()
    )
    same["meta"] = new.meta is None or same_meta(new.meta, entry.meta_json)
    return [name for name, is_same in same.items() if not is_same]


def queue_entries(db: Db, user: Scope, rows: Sequence[Row], *, rewritten: bool = False) -> None:
    """Queue these journal rows for the search index and, if an edge starts or ends at them, for linking."""
    hold(db, "links", user.tenant_id)
    db.insert("search_queue", ("tenant_id", "user_id", "node"), ((*user, -row.entry_id) for row in rows))
    owners = [Owner(-row.entry_id, row.user_id, row.uuid, row.source_id, followed_meta(row.meta), True) for row in rows]
    named = links_naming(db, user.tenant_id, {name for owner in owners for name in owner.names})
    awaited = {name for link in named for name in (link.source_ref, link.target_ref)}
    if nodes := [one.node for one in owners if rewritten or any(declared_links(one)) or awaited & {*one.names}]:
        queue_links(db, user, nodes)


def load_entries(db: Db, scope: Scope, entry_ids: Sequence[int]) -> dict[int, StoredEntry]:
    rows = select_in(db, "SELECT * FROM journal WHERE entry_id IN :keys", entry_ids)
    return {row.entry_id: StoredEntry.of(row) for row in rows if owned(scope, row)}


def gate_condition(gate: Gate, session_id: str | None) -> tuple[str, dict[str, Any]]:
    """SQL and its parameters for the entries that pass."""
    visible = ["normal"] + ["private_scratch"] * gate.include_private_scratch + ["sealed"] * gate.include_sealed
    levels = ["public", "sensitive"] if gate.secrecy_levels is None else list(gate.secrecy_levels)
    sql = "suppressed = 0 AND visibility IN :visible AND secrecy_level IN :levels"
    params: dict[str, Any] = {"visible": visible, "levels": levels}
    if session_id is None:
        return sql, params
    return f"{sql} AND session_id = :session_id", params | {"session_id": check_storable("session_id", session_id)}


def recall_entries(
    store: Store,
    scope: Scope,
    query: str | None = None,
    *,
    session_id: str | None = None,
    start: str | None = None,
    end: str | None = None,
    gate: Gate | None = None,
    limit: int = 10,
) -> EntryResults:
    """Entries that pass the gate: the best matches for `query`, or without one the oldest. Times are inclusive."""
    check_limit(limit)
    where, params = gate_condition(gate or Gate(), session_id)
    for name, comparison, bound in (("first", ">=", start), ("last", "<=", end)):
        if bound is not None:
            where += f" AND created_at {comparison} :{name}"
            params[name] = checked_time(bound)
    if not (query and query.strip()):
        passing = f"FROM journal WHERE {in_scope(scope)} AND {where}"
        with store.read() as db:
            sql = f"SELECT * {passing} ORDER BY created_at, entry_id LIMIT :limit"
            hits = [EntryHit(StoredEntry.of(row)) for row in db.all(sql, limit=limit, **params, **scope.key)]
            return EntryResults(hits, db.value(f"SELECT count(*) {passing}", **params, **scope.key))
    update_index(store, scope)
    with store.read() as db:
        ranking = Ranking(db, scope, query, is_journal=True)
        # The count must pass the gate too, or it would tell which words the secret entries hold.
        sql = f"SELECT -entry_id FROM journal WHERE entry_id IN :keys AND {where}"
        ranking.keep_only([row[0] for row in select_in(db, sql, [-node for node in ranking.nodes()], **params)])
        best = next(ranking.batches(limit), [])
        entries = load_entries(db, scope, [-match.node for match in best])
    found = [(match, entries[-match.node]) for match in best if -match.node in entries]
    hits = [EntryHit(entry, match.score, *ranking.locate(match, entry)) for match, entry in found]
    return EntryResults(hits, ranking.candidates)
