"""Give memories their tenant-wide topic ids, from the writer's label or the tenant's topic model."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from memsync_pipeline.enrich.rows import Enriched, MemoryRow, RowKey
from memsync_pipeline.enrich.topics import TopicText, assign_topics
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.sets import as_text_sql, chunks


class Placement(NamedTuple):
    topic_ids: dict[RowKey, int]
    """For each memory that was asked about."""
    moves: dict[RowKey, int]
    """Other memories of the tenant that a regrouping puts in another topic."""
    model: bytes | None
    """The topic model to store with these, if it changed."""


def place_in_topics(
    store: Store,
    tenant_id: str,
    tenant_scope_id: int,
    memories: Mapping[RowKey, MemoryRow],
    earlier: Mapping[RowKey, Enriched],
    kept: Collection[RowKey],
) -> Placement:
    """`earlier` holds the facts that this batch replaces or deletes; those in `kept` keep their inferred topic."""
    labels = {key: label for key, memory in memories.items() if (label := memory.given_topic())}
    label_ids = _topic_ids(store, tenant_id, "label", set(labels.values()))
    topic_ids = {key: label_ids[label] for key, label in labels.items()}
    topic_ids |= {key: earlier[key].topic_id for key in kept}
    new = sorted(key for key in memories if key not in topic_ids)
    if not new:
        return Placement(topic_ids, {}, None)

    offered: dict[int, RowKey] = {}

    def stored(limit: int) -> Sequence[TopicText]:
        with store.read() as db:
            rows = db.all(
                f"""SELECT f.memory_id, f.scope_id, m.user_id, {as_text_sql("m.text")}, t.cluster_number
                   FROM facts f CROSS JOIN memories m CROSS JOIN topics t
                   WHERE f.tenant_scope_id = :scope AND f.clustered = 1 AND m.memory_id = f.memory_id
                     AND m.tenant_id = :tenant AND t.topic_id = f.topic_id
                   ORDER BY f.memory_id DESC LIMIT :limit""",
                scope=tenant_scope_id,
                tenant=tenant_id,
                limit=limit,
            )
        changing = {memory_id for memory_id, _ in (*memories, *earlier)}
        rows = [row for row in rows if row.memory_id not in changing]
        offered.update({row.memory_id: (row.memory_id, row.scope_id) for row in rows})
        return [TopicText(row.memory_id, row.user_id, row.text, row.cluster_number) for row in rows]

    texts = [TopicText(key[0], memories[key].user_id, memories[key].text) for key in new]
    update = assign_topics(_stored_model(store, tenant_id), texts, stored, store.settings.embedder)
    cluster_ids = _topic_ids(store, tenant_id, "cluster_number", set(update.clusters.values()))
    topic_ids |= {key: cluster_ids[update.clusters[key[0]]] for key in new}
    moves = {key: cluster_ids[update.clusters[key[0]]] for key in offered.values() if key[0] in update.clusters}
    return Placement(topic_ids, moves, update.model)


def store_model(db: Db, tenant_id: str, embedder: str, model: bytes) -> None:
    db.run(
        """INSERT INTO topic_models (tenant_id, embedder, model) VALUES (:tenant, :embedder, :model)
           ON CONFLICT (tenant_id) DO UPDATE SET model = excluded.model""",
        tenant=tenant_id,
        embedder=embedder,
        model=model,
    )


def _stored_model(store: Store, tenant_id: str) -> bytes | None:
    with store.read() as db:
        row = db.first("SELECT embedder, model FROM topic_models WHERE tenant_id = :tenant", tenant=tenant_id)
    if row and row.embedder != store.settings.embedder:
        raise InvalidSettings(
            f"The topics of tenant {tenant_id!r} were made with the embedder {row.embedder!r}, but the settings name "
            f"{store.settings.embedder!r}. Restore the setting, or run `memsync reenrich` to make the topics again."
        )
    return bytes(row.model) if row else None


def _topic_ids(store: Store, tenant_id: str, column: str, values: set[Any]) -> dict[Any, int]:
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
