"""A memory as its writer stored it, and as enrichment last saw it."""

import hashlib
import zlib
from collections.abc import Collection
from datetime import MAXYEAR, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

import orjson

from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import Inference, MemoryText
from memsync_pipeline.model.scope import MAX_ID_LENGTH
from memsync_pipeline.model.why.meta import DECISION_RECORD_TRIGGER
from memsync_pipeline.store import Db
from memsync_pipeline.store.sets import as_text_sql, chunks, rows_with_keys
from memsync_pipeline.text.cleaning import TIME_STAMP
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import essence

PASSING = timedelta(days=14)
"""A risk that ends by itself expires once its user has been active this much later."""
_NOT_THE_OWNER = ("assistant", "system", "developer", "tool", "function", "ai", "bot", "model")

RowKey = tuple[int, int]
"""`memory_id` and `scope_id`: plain SQL can move a memory to another user, who is enriched separately."""


class MemoryRow(NamedTuple):
    """A row of `memories`. Plain SQL may have written it, so its values are read leniently."""

    memory_id: int
    user_id: str
    source_id: str
    uuid: str
    text: str
    created_at: str | None
    importance: float | None
    topic: str | None
    content_type: str | None
    entities: str | None
    key_points: str | None
    tags: str | None
    meta: str | None
    metadata: str | None

    def content_hash(self) -> int:
        """Of the metadata, a snapshot reads only whose turn it is."""
        return stable_hash(orjson.dumps(self[:-1] if self._by_owner() else (*self[:-1], 0), default=repr))

    def _by_owner(self) -> bool:
        if not self.metadata or not ('"role"' in self.metadata or '"attributed_to"' in self.metadata):
            return True
        try:
            metadata = orjson.loads(self.metadata)
            return str(metadata.get("role") or metadata.get("attributed_to")).lower() not in _NOT_THE_OWNER
        except (orjson.JSONDecodeError, AttributeError):
            return True

    def given_topic(self) -> str | None:
        return _name(self.topic)

    def given_content_type(self) -> str | None:
        return _name(self.content_type)

    def for_inference(self) -> MemoryText:
        return MemoryText(
            mask(self.text),
            times.from_stored(self.created_at),
            self.given_content_type(),
            tuple(map(mask, text_list(self.entities))),
            tuple(map(mask, text_list(self.key_points))),
            tuple(map(mask, text_list(self.tags))),
            self._by_owner(),
            DECISION_RECORD_TRIGGER in (self.meta or ""),
        )


MEMORY_COLUMNS = ", ".join(
    name if name in ("memory_id", "importance") else as_text_sql(name) for name in MemoryRow._fields
)


class Enriched(NamedTuple):
    """A row of `facts`, which describes the columns."""

    memory_id: int
    scope_id: int
    tenant_scope_id: int
    source_id: str
    uuid: str
    content_hash: int
    wording_hash: int
    text_hash: int
    created_at: str
    importance: float
    topic_id: int
    clustered: int
    content_type: str
    signals: str
    risk_kind: str | None
    assessed: int
    copies: int
    analysis: str
    reader: str
    severity: float
    expires_at: str | None
    passing: int
    risk_id: int | None = None
    risk_state: str | None = None
    resolved_by: int | None = None
    replaced_by: int | None = None

    @property
    def key(self) -> RowKey:
        return self.memory_id, self.scope_id


class Edits(NamedTuple):
    """The rows that a batch touches, as they were and as they will be. A key in only one is a delete or an insert."""

    before: dict[RowKey, Enriched]
    after: dict[RowKey, Enriched]


def stable_hash(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def text_hash(text: str) -> int:
    """The same for texts that differ only in case, spacing, punctuation, "the" or a program's time stamp."""
    return stable_hash(essence(TIME_STAMP.sub(" ", text) if ":" in text or "[" in text else text).encode())


def wording_hash(text: str) -> int:
    return zlib.crc32(text.encode())


def text_list(stored: str | None) -> tuple[str, ...]:
    """A JSON list of texts; anything else counts as one text."""
    if not stored:
        return ()
    try:
        value = orjson.loads(stored)
    except orjson.JSONDecodeError:
        return (stored,)
    return tuple(str(item) for item in (value if isinstance(value, list) else [value]) if item)


def signal_names(stored: str) -> tuple[str, ...]:
    return tuple(stored.split())


def _name(value: str | None) -> str | None:
    return (mask(value).strip()[:MAX_ID_LENGTH] or None) if value else None


def make_row(memory: MemoryRow, inferred: Inference, scope_id: int, tenant_scope_id: int, topic_id: int) -> Enriched:
    created_at = times.from_stored(memory.created_at)
    return Enriched(
        memory_id=memory.memory_id,
        scope_id=scope_id,
        tenant_scope_id=tenant_scope_id,
        source_id=memory.source_id,
        uuid=memory.uuid,
        content_hash=memory.content_hash(),
        wording_hash=wording_hash(memory.text),
        text_hash=text_hash(memory.text),
        created_at=times.to_stored(created_at) if created_at else "",
        importance=inferred.importance if memory.importance is None else memory.importance,
        topic_id=topic_id,
        clustered=int(memory.given_topic() is None),
        content_type=memory.given_content_type() or inferred.content_type,
        signals=" ".join(inferred.signals),
        risk_kind=inferred.risk_kind,
        assessed=int(inferred.assessed),
        copies=1,
        analysis=orjson.dumps(inferred.analysis or {}).decode(),
        reader=inferred.reader,
        severity=inferred.severity,
        expires_at=_expiry(created_at, inferred.lasts),
        passing=int(bool(created_at) and inferred.lasts == PASSING),
    )


def _expiry(created_at: datetime | None, lasts: timedelta | None) -> str | None:
    return times.to_stored(created_at + lasts) if created_at and lasts and created_at.year < MAXYEAR - 1 else None


def read_memories(db: Db, tenant_id: str, memory_ids: list[int]) -> list[MemoryRow]:
    # Filtered here: in the query, SQLite would walk the tenant's index rather than look the ids up.
    rows = db.all(f"SELECT tenant_id, {MEMORY_COLUMNS} FROM memories WHERE memory_id IN :ids", ids=memory_ids)
    return [MemoryRow._make(row[1:]) for row in rows if row[0] == tenant_id]


def rows_where(db: Db, column: str, keys: Collection[tuple[int, Any]], where: str = "") -> list[Enriched]:
    """The rows whose `scope_id` and `column` are one of `keys`."""
    key = {"scope_id": "BIGINT", column: "TEXT" if column == "source_id" else "BIGINT"}
    return [Enriched._make(row) for row in rows_with_keys(db, "facts", Enriched._fields, key, keys, where)]


def read_rows(db: Db, keys: Collection[RowKey]) -> dict[RowKey, Enriched]:
    query = f"SELECT {', '.join(Enriched._fields)} FROM facts WHERE memory_id IN :ids"
    memory_ids = sorted({memory_id for memory_id, _ in keys})
    facts = (Enriched._make(row) for some in chunks(memory_ids) for row in db.all(query, ids=some))
    return {fact.key: fact for fact in facts if fact.key in keys}


def write_rows(db: Db, edits: Edits) -> None:
    db.many("DELETE FROM facts WHERE memory_id = ? AND scope_id = ?", edits.before)
    # By user, since every index but one is.
    db.insert("facts", Enriched._fields, sorted(edits.after.values(), key=attrgetter("scope_id", "memory_id")))
