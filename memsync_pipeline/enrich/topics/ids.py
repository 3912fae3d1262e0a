"""Give memories their tenant-wide topic ids, from the writer's label or the tenant's topic model."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from memsync_pipeline.enrich.rows import Enriched, MemoryRow, RowKey
from memsync_pipeline.enrich.topics.assignment import assign_topics
from memsync_pipeline.enrich.topics.model import NEW, OTHER, Topics, TopicText, dump, load
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.sets import as_text_sql, chunks


class Placement(NamedTuple):
    topic_ids: dict[RowKey, int]
    """For each memory that was asked about."""
    moves: dict[RowKey, int]
    """Other memories of the tenant that a regrouping puts in another topic."""
    model: bytes | None = None
    """The topic model to store with these, if it changed."""
    regrouped: Topics | None = None
    """The topics, if their themes need another look."""


def place_in_topics(
    store: Store,
    tenant_id: str,
    tenant_scope_id: int,
    memories: Mapping[RowKey, MemoryRow],
    earlier: Mapping[RowKey, Enriched],
    kept: Collection[RowKey],
) -> Placement:
    """`earlier` holds the rows that this batch replaces or deletes; those in `kept` keep their inferred topic."""
    labels = {key: label for key, memory in memories.items() if (label := memory.given_topic())}
    label_ids = topic_ids_of(store, tenant_id, "label", set(labels.values()))
    topic_ids = {key: label_ids[label] for key, label in labels.items()}
    topic_ids |= {key: earlier[key].topic_id for key in kept}
    new = sorted(key for key in memories if key not in topic_ids)
    model = _stored_model(store, tenant_id) if new or kept else b""
    if not new and (model or not kept):
        return Placement(topic_ids, {})

    progress, topics = load(model, store.settings.embedder)
    had: dict[RowKey, int] = {}
    if not model:
        numbers = _cluster_numbers(store, tenant_id)
        progress.next_cluster = max(numbers.values(), default=0) + 1
        had = {key: numbers.get(earlier[key].topic_id, NEW) for key in new if key in earlier}
    texts = [TopicText(key[0], memories[key].user_id, memories[key].text, had.get(key, NEW)) for key in new]
    stored = _Stored(store, tenant_id, tenant_scope_id, {key[0] for key in {*memories, *earlier}.difference(kept)})
    update = assign_topics(progress, topics, texts, stored, store.settings.embedder, tenant_id)

    # Every tenant has an "Other", which is also the theme of the topics that are in none.
    cluster_ids = topic_ids_of(store, tenant_id, "cluster_number", {OTHER, *update.clusters.values()})
    moves = {key: cluster_ids[update.clusters[key[0]]] for key in (*new, *stored.offered) if key[0] in update.clusters}
    topic_ids |= {key: moves.pop(key) for key in memories if key in moves}
    return Placement(topic_ids, moves, dump(progress, update.topics), update.topics if update.is_regrouped else None)


class _Stored:
    def __init__(self, store: Store, tenant_id: str, tenant_scope_id: int, changing: set[int]) -> None:
        self._store, self._changing = store, changing
        self._key = {"tenant": tenant_id, "scope": tenant_scope_id}
        self.offered: set[RowKey] = set()

    def newest(self, limit: int) -> Sequence[TopicText]:
        return self._read("f.clustered = 1 ORDER BY f.memory_id DESC", limit=limit)

    def members(self, cluster: int, limit: int) -> Sequence[TopicText] | None:
        topic = "(SELECT topic_id FROM topics WHERE tenant_id = :tenant AND cluster_number = :cluster)"
        with self._store.read() as db:
            size = db.value(
                f"SELECT n FROM topic_totals WHERE scope_id = :scope AND topic_id = {topic} AND measure = 'memories'",
                **self._key,
                cluster=cluster,
            )
        # Repeats are in no total, and must move too.
        found = self._read(f"f.topic_id = {topic}", limit=limit + 1, cluster=cluster) if (size or 0) <= limit else None
        return None if found is None or len(found) > limit else found

    def _read(self, which: str, **params: int) -> list[TopicText]:
        with self._store.read() as db:
            rows = db.all(
                f"""SELECT f.memory_id, f.scope_id, m.user_id, {as_text_sql("m.text")}, t.cluster_number
                    FROM facts f CROSS JOIN memories m CROSS JOIN topics t
                    WHERE f.tenant_scope_id = :scope AND m.memory_id = f.memory_id AND m.tenant_id = :tenant
                      AND t.topic_id = f.topic_id AND {which} LIMIT :limit""",
                **self._key,
                **params,
            )
        rows = [row for row in rows if row.memory_id not in self._changing]
        self.offered.update((row.memory_id, row.scope_id) for row in rows)
        return [TopicText(row.memory_id, row.user_id, row.text, row.cluster_number) for row in rows]


def store_model(db: Db, tenant_id: str, embedder: str, model: bytes) -> None:
    db.run(
        """INSERT INTO topic_models (tenant_id, embedder, model) VALUES (:tenant, :embedder, :model)
           ON CONFLICT (tenant_id) DO UPDATE SET model = excluded.model""",
        tenant=tenant_id,
        embedder=embedder,
        model=model,
    )


def _stored_model(store: Store, tenant_id: str) -> bytes:
    with store.read() as db:
        row = db.first("SELECT embedder, model FROM topic_models WHERE tenant_id = :tenant", tenant=tenant_id)
    if row and row.embedder != store.settings.embedder:
        raise InvalidSettings(
            f"The topics of tenant {tenant_id!r} were made with the embedder {row.embedder!r}, but the settings name "
            f"{store.settings.embedder!r}. Restore the setting, or run `memsync reenrich` to make the topics again."
        )
    return bytes(row.model) if row else b""


def _cluster_numbers(store: Store, tenant_id: str) -> dict[int, int]:
    query = "SELECT topic_id, cluster_number FROM topics WHERE tenant_id = :tenant AND cluster_number IS NOT NULL"
    with store.read() as db:
        return {row.topic_id: row.cluster_number for row in db.all(query, tenant=tenant_id)}


def topic_ids_of(store: Store, tenant_id: str, column: str, values: set[Any]) -> dict[Any, int]:
    def read(db: Db) -> dict[Any, int]:
        query = f"SELECT {column}, topic_id FROM topics WHERE tenant_id = :tenant AND {column} IN :values"
        return {row[0]: row[1] for some in chunks(list(values)) for row in db.all(query, tenant=tenant_id, values=some)}

    if not values:
        return {}
    with store.read() as db:
        found = read(db)
    if missing := values - found.keys():
        with store.write() as db:
            db.insert("topics", ("tenant_id", column), ((tenant_id, value) for value in sorted(missing)))
            return read(db)
    return found
