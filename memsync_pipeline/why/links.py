"""Keep `links`: each id that a record's meta names, resolved to a record of the same tenant."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from memsync_pipeline.model.fields import dump_json, is_uuid
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import Meta, followed_meta
from memsync_pipeline.store import MAX_LIST, Db, outbox
from memsync_pipeline.store.queries import column_text, hold, in_scope, run_in, select_in
from memsync_pipeline.store.sets import chunks
from memsync_pipeline.text.tokens import essence

SOURCE_RESTS_ON_TARGET = ("derived_from", "motivated_by", "caused_by")
TARGET_RESTS_ON_SOURCE = ("supports", "explains")
RIVALRIES = {"chose_over": "superseded", "contradicts": "contradicted"}
"""With what each does to its target."""

OUTBOX_KIND = "reasons"
"""Keyed by `memory_id`: a memory's standing, edges and coverage."""

EDGE = "context_edges"
RAW_EVIDENCE = "raw_evidence"
LOST_SUPPORT = "lost_support"
"""The `field` of an edge by which a memory, now deleted, supported another."""


class Link(NamedTuple):
    """A row of `links`. An edge's `position` is its index in `context_edges`."""

    owner_node: int
    position: int
    user_id: str
    field: str
    relation: str
    source_ref: str | None
    target_ref: str
    source_node: int | None
    target_node: int | None
    confidence: float | None
    is_foreign: int = 0
    """1 if the target is another user's. The source never is."""

    @property
    def dependency(self) -> tuple[int, int] | None:
        """The node that rests on the other, then that other; if the link says so and both are known."""
        if self.source_node is None or self.target_node is None or self.source_node == self.target_node:
            return None
        if self.relation in SOURCE_RESTS_ON_TARGET:
            return self.source_node, self.target_node
        # Nobody can make another user's record rest on theirs.
        is_support = self.relation in TARGET_RESTS_ON_SOURCE and not self.is_foreign
        return (self.target_node, self.source_node) if is_support else None

    @property
    def subjects(self) -> set[int]:
        """The nodes whose standing it can decide."""
        ends = [self.target_node] if self.relation in TARGET_RESTS_ON_SOURCE else [self.source_node]
        return {node for node in ends + [self.target_node] * (self.relation in RIVALRIES) if node is not None}


class Owner(NamedTuple):
    """A memory, an entry, or the tombstone of either."""

    node: int
    user_id: str
    uuid: str
    source_id: str
    meta: Meta | None
    is_live: bool

    @property
    def names(self) -> tuple[str, str]:
        return self.uuid, _reference(self.source_id)


def select_links(db: Db, tenant_id: str, column: str, keys: Iterable[int | str], *relations: str) -> list[Link]:
    sql = f"SELECT {', '.join(Link._fields)} FROM links WHERE tenant_id = :tenant_id AND {column} IN :keys"
    if relations:
        sql += f" AND relation IN ({', '.join(repr(relation) for relation in relations)})"
    return [Link(*row) for row in select_in(db, sql, keys, tenant_id=tenant_id)]


def links_touching(db: Db, tenant_id: str, nodes: Collection[int]) -> set[Link]:
    return {*select_links(db, tenant_id, "source_node", nodes), *select_links(db, tenant_id, "target_node", nodes)}


def links_naming(db: Db, tenant_id: str, names: Collection[str]) -> set[Link]:
    return {*select_links(db, tenant_id, "source_ref", names), *select_links(db, tenant_id, "target_ref", names)}


def load_owners(db: Db, tenant_id: str, nodes: Collection[int]) -> dict[int, Owner]:
    columns = "tenant_id, user_id, uuid, source_id, meta"
    queries = (
        (f"SELECT node, {columns} FROM tombstones WHERE node IN :keys ORDER BY tombstone_id", nodes, False),
        (f"SELECT memory_id, {columns} FROM memories WHERE memory_id IN :keys", [n for n in nodes if n > 0], True),
        (f"SELECT -entry_id, {columns} FROM journal WHERE entry_id IN :keys", [-n for n in nodes if n < 0], True),
    )
    return {
        node: Owner(node, user_id, uuid, source_id, followed_meta(meta), is_live)
        for sql, keys, is_live in queries
        for node, tenant, user_id, uuid, source_id, meta in select_in(db, sql, keys)
        if tenant == tenant_id
    }


def _reference(written: str) -> str:
    return written.lower() if is_uuid(written) else written


def declared_links(owner: Owner) -> Iterator[Link]:
    """The owner's links, unresolved. Evidence, source and parent ids count as `derived_from`."""
    meta, node = owner.meta or {}, owner.node
    edges = meta.get("context_edges", [])
    founded = set()
    for position, edge in enumerate(edges):
        relation, source, target = edge["relation"], edge.get("source_id"), _reference(edge["target_id"])
        source = None if source is None or _reference(source) in owner.names else _reference(source)
        if source is None and relation in SOURCE_RESTS_ON_TARGET:
            founded.add(target)
        if owner.is_live:
            yield Link(
                node, position, owner.user_id, EDGE, relation, source, target, None, None, edge.get("confidence")
            )
        elif source is None and relation in TARGET_RESTS_ON_SOURCE:
            source = _reference(owner.source_id)
            yield Link(node, position, owner.user_id, LOST_SUPPORT, relation, source, target, None, None, None)
    if not owner.is_live:
        return
    evidence = meta.get("evidence", [])
    named = [("evidence", item.get("record_id")) for item in evidence]
    named += [(RAW_EVIDENCE, item.get("raw_record_id")) for item in evidence]
    named += [(field, name) for field in ("source_record_ids", "parent_meta_ids") for name in meta.get(field, ())]
    for position, (field, name) in enumerate(named, len(edges)):
        if name is not None and (target := _reference(name)) not in founded:
            founded.add(target)
            yield Link(node, position, owner.user_id, field, "derived_from", None, target, None, None, None)


class _Candidate(NamedTuple):
    node: int
    user_id: str
    is_live: bool


def _candidates(db: Db, scope: Scope, names: Collection[str]) -> dict[str, list[_Candidate]]:
    """The scope's records and tombstones by each of these names that is their UUID or source_id."""
    found: defaultdict[str, list[_Candidate]] = defaultdict(list)
    uuids = [name for name in names if is_uuid(name)]
    of_user = "" if scope.user_id is None else "AND user_id = :user_id"
    for table, node in (("memories", "memory_id"), ("journal", "-entry_id"), ("tombstones", "node")):
        select = f"SELECT {node}, user_id, tenant_id, {{0}} FROM {table} WHERE {{0}} IN :keys"
        # The index on uuid leads with it, so naming the tenant in SQL would only tempt the planner away from it.
        by_uuid = select.format("uuid") + (" AND tenant_id = :tenant_id" if table == "tombstones" else "")
        rows = select_in(db, by_uuid, uuids, **scope.key)
        by_source = f"{select.format('source_id')} AND tenant_id = :tenant_id {of_user if table == 'memories' else ''}"
        rows += select_in(db, by_source, [*names, *map(str.upper, uuids)], **scope.key)
        for number, user_id, tenant_id, name in rows:
            if tenant_id == scope.tenant_id and scope.user_id in (None, user_id):
                found[_reference(name)].append(_Candidate(number, user_id, table != "tombstones"))
    return found


def _choose(candidates: list[_Candidate], prefer_entry: bool) -> int | None:
    best = [candidate for candidate in candidates if candidate.is_live] or candidates
    if len({candidate.user_id for candidate in best}) != 1:
        return None
    return max(best, key=lambda candidate: ((candidate.node < 0) == prefer_entry, abs(candidate.node))).node


def resolved(db: Db, tenant_id: str, links: Iterable[Link]) -> set[Link]:
    """An id means the writer's own record, live or deleted. Failing that, a target means the one other user's."""
    by_user: defaultdict[str, list[Link]] = defaultdict(list)
    for link in links:
        by_user[link.user_id].append(link)
    names = {
        user: {name for link in own for name in (link.source_ref, link.target_ref) if name is not None}
        for user, own in by_user.items()
    }
    mine = {user: _candidates(db, Scope(tenant_id, user), names[user]) for user in by_user}
    elsewhere = {link.target_ref for user, own in by_user.items() for link in own if link.target_ref not in mine[user]}
    others = _candidates(db, Scope(tenant_id), elsewhere)

    def resolve(link: Link) -> Link:
        own, prefer_entry = mine[link.user_id], link.field == RAW_EVIDENCE
        source = link.owner_node if link.source_ref is None else _choose(own.get(link.source_ref, []), prefer_entry)
        target = _choose(own.get(link.target_ref) or others.get(link.target_ref, []), prefer_entry)
        is_foreign = target is not None and link.target_ref not in own
        return link._replace(source_node=source, target_node=target, is_foreign=int(is_foreign))

    return {resolve(link) for own in by_user.values() for link in own}


def current_links(db: Db, scope: Scope) -> set[Link]:
    """The links that the scope's records declare now, whatever the table holds."""
    tables = (("memories", "memory_id"), ("journal", "-entry_id"), ("tombstones", "node"))
    sql = " UNION ".join(
        f"SELECT {node} FROM {table} WHERE {in_scope(scope)} AND meta IS NOT NULL" for table, node in tables
    )
    links: set[Link] = set()
    for part in chunks(db.column(sql, **scope.key), 1000):
        owners = load_owners(db, scope.tenant_id, part).values()
        links |= resolved(db, scope.tenant_id, (link for owner in owners for link in declared_links(owner)))
    return links


def relink(db: Db, tenant_id: str, nodes: Collection[int], arrived: Collection[str] = ()) -> set[int]:
    """Rewrite the links of these nodes, and resolve again those that name them or the `arrived` ids.

    Returns the nodes whose standing may have changed.
    """
    owners = load_owners(db, tenant_id, nodes)
    before = set(select_links(db, tenant_id, "owner_node", nodes))
    if db.first("SELECT 1 FROM links WHERE tenant_id = :tenant_id LIMIT 1", tenant_id=tenant_id):
        names = {*map(_reference, arrived), *(name for owner in owners.values() for name in owner.names)}
        before |= links_naming(db, tenant_id, names) | links_touching(db, tenant_id, nodes)
    kept = [link for link in before if link.owner_node not in nodes]
    after = resolved(db, tenant_id, [*kept, *(link for owner in owners.values() for link in declared_links(owner))])
    db.many(
        "DELETE FROM links WHERE tenant_id = ? AND owner_node = ? AND position = ?",
        ((tenant_id, link.owner_node, link.position) for link in before - after),
    )
    db.insert("links", ("tenant_id", *Link._fields), ((tenant_id, *link) for link in after - before))
    writers = {link.owner_node for link in before | after if link.field == EDGE}
    outbox.mark_unpublished(db, OUTBOX_KIND, [node for node in writers if node > 0])
    return {*nodes, *(node for link in before | after for node in link.subjects)}


def text_digest(text: object, *, exact: bool = False) -> str:
    """Unless `exact`, a comma or a capital does not change it."""
    said = column_text(text) if exact else essence(column_text(text))
    return hashlib.blake2b(said.encode(), digest_size=8).hexdigest()


def settle_tombstones(db: Db, tenant_id: str) -> set[int]:
    """Strip the tenant's oldest new tombstones of their words, as many as a batch has changes. Returns their nodes."""
    sql = """
        SELECT tombstone_id, node, user_id, uuid, source_id, text, meta,
            (SELECT m.tenant_id FROM memories m WHERE m.memory_id = t.node) AS lives_in
        FROM tombstones t WHERE tenant_id = :tenant_id AND digest IS NULL ORDER BY tombstone_id LIMIT :limit"""
    rows = db.all(sql, tenant_id=tenant_id, limit=MAX_LIST)
    survivors = [row.tombstone_id for row in rows if row.lives_in == tenant_id]
    run_in(db, "DELETE FROM tombstones WHERE tombstone_id IN :keys", survivors)
    stripped = []
    for row in rows:
        owner = Owner(row.node, row.user_id, row.uuid, row.source_id, followed_meta(row.meta), is_live=False)
        edges = [{"target_id": link.target_ref, "relation": link.relation} for link in declared_links(owner)]
        meta = dump_json({"context_edges": edges}) if edges else None
        stripped.append((text_digest(row.text), meta, row.tombstone_id))
    db.many("UPDATE tombstones SET text = NULL, digest = ?, meta = ? WHERE tombstone_id = ?", stripped)
    # SQLite's REPLACE ran no trigger to delete the history.
    run_in(db, "DELETE FROM revisions WHERE memory_id IN :keys", [row.node for row in rows if row.lives_in is None])
    if len(rows) == MAX_LIST and (waiting := db.first(sql, tenant_id=tenant_id, limit=1)):
        queue_links(db, Scope(tenant_id, waiting.user_id), [])
    return {row.node for row in rows}


def queue_links(db: Db, user: Scope, nodes: Iterable[int]) -> None:
    """Have these nodes linked by the next enrichment, which every read of the tenant's snapshots then waits for."""
    hold(db, "links", user.tenant_id)
    db.insert("link_queue", ("tenant_id", "node"), ((user.tenant_id, node) for node in nodes))
    db.run(
        "INSERT INTO changes (tenant_id, user_id, op, row_id, linked) VALUES (:tenant_id, :user_id, 'check', 0, 1)",
        **user.key,
    )


def take_queued(db: Db, tenant_id: str) -> list[int]:
    return db.column("DELETE FROM link_queue WHERE tenant_id = :tenant_id RETURNING node", tenant_id=tenant_id)


def bury_entries(db: Db, user: Scope, entry_ids: Collection[int]) -> None:
    """Delete journal entries, doing for them what the triggers do for a memory."""
    if not entry_ids:
        return
    tombstones = """
        INSERT INTO tombstones (node, tenant_id, user_id, uuid, source_id, text, meta, newest_memory_id,
            newest_revision_id)
        SELECT -entry_id, tenant_id, user_id, uuid, source_id, '', meta, 0,
            coalesce((SELECT max(revision_id) FROM revisions), 0)
        FROM journal WHERE entry_id IN :keys"""
    run_in(db, tombstones, entry_ids)
    run_in(db, "DELETE FROM journal WHERE entry_id IN :keys", entry_ids)
    db.insert("search_queue", ("tenant_id", "user_id", "node"), ((*user, -entry_id) for entry_id in entry_ids))
    queue_links(db, user, [-entry_id for entry_id in entry_ids])
