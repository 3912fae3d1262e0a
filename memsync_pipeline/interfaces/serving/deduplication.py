"""Add memories as the `memorysync` client expects: safe to repeat, with copies and filler skipped."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from memsync_pipeline.enrich.rows import text_hash
from memsync_pipeline.enrich.signals import infer
from memsync_pipeline.model import times
from memsync_pipeline.model.evidence import MemoryText
from memsync_pipeline.model.fields import exact_time
from memsync_pipeline.model.memory import ATTRIBUTES
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import Meta, parse_meta
from memsync_pipeline.model.why.records import NewMemory
from memsync_pipeline.store import Db
from memsync_pipeline.store.memories import load_memories, write_memory
from memsync_pipeline.store.queries import hold
from memsync_pipeline.store.records import StoredMemory, column_time
from memsync_pipeline.text.reader import first_pass

FILLER_CHARACTERS = 10
SURE_FILLER = 0.7
_UNENRICHED_WINDOW = 2000


class Added(NamedTuple):
    memory: StoredMemory | None
    """The new memory, or the one that made it needless."""
    skipped: Literal["already_ingested", "duplicate", "no_high_value_content"] | None = None


def hold_users(db: Db, scopes: Sequence[Scope]) -> None:
    """Call this before `add_memory`. One order for all writers, so that two batches cannot wait for each other."""
    for scope in sorted(set(scopes)):
        hold(db, "records", scope.tenant_id, scope.user_id or "")


def add_memory(db: Db, scope: Scope, new: NewMemory, *, deduplicate: bool = True) -> Added:
    """A memory with an id of its own is always kept as a record of its own."""
    text = new.text or ""
    if new.id is None and new.meta is None and _is_filler(text):
        return Added(None, "no_high_value_content")
    if new.id is None and deduplicate and (original := _original(db, scope, new)):
        db.run(
            """INSERT INTO events (tenant_id, user_id, source_id, type, at)
               VALUES (:tenant_id, :user_id, :source_id, 'deduplicated', :at)""",
            source_id=original.source_id,
            at=column_time(new.created_at or exact_time(times.now())),
            **scope.key,
        )
        return Added(original, "duplicate")
    written = write_memory(db, scope, new, keep_existing=True)
    return Added(written.memory, None if written.status == "created" else "already_ingested")


def _is_filler(text: str) -> bool:
    return (
        len(text.strip()) < FILLER_CHARACTERS
        and first_pass().read([text])[0].probabilities["boilerplate"] >= SURE_FILLER
    )


def _original(db: Db, scope: Scope, new: NewMemory) -> StoredMemory | None:
    """A live memory with the same text, unless the new one brings something that it lacks."""
    # Enrichment indexes the texts. Of those that it has yet to see only the newest are compared, to keep an add quick
    # behind a bulk load; a copy that slips through still counts once in a snapshot.
    memory_ids = db.column(
        """SELECT memory_id FROM memories WHERE text = :text AND memory_id IN (
               SELECT f.memory_id FROM scopes s JOIN facts f ON f.scope_id = s.scope_id
               WHERE s.tenant_id = :tenant_id AND s.user_id = :user_id AND f.text_hash = :text_hash
               UNION ALL
               SELECT row_id FROM (
                   SELECT row_id, op FROM changes WHERE tenant_id = :tenant_id AND user_id = :user_id
                   ORDER BY change_id DESC LIMIT :newest
               ) recent WHERE op IN ('insert', 'update')
           ) ORDER BY memory_id LIMIT 100""",
        text=new.text,
        text_hash=text_hash(new.text or ""),
        newest=_UNENRICHED_WINDOW,
        **scope.key,
    )
    reasons = {} if new.meta is None else parse_meta(new.meta)
    copies = load_memories(db, scope, memory_ids)
    return next((copies[key] for key in sorted(copies) if _holds_all(copies[key], new, reasons)), None)


def _holds_all(memory: StoredMemory, new: NewMemory, reasons: Meta) -> bool:
    """A repeat may come at another time and in another session."""
    given = new.model_dump(include=set(ATTRIBUTES), exclude_none=True)
    extra = {name: value for name, value in (new.extra or {}).items() if name != "session_id"}
    pairs = (given, dict(memory)), (extra, memory.extra), (new.metadata or {}, memory.metadata), (reasons, memory.meta)
    return all(sent.items() <= kept.items() for sent, kept in pairs)


def importance_of(memory: StoredMemory) -> float:
    """What the writer gave, or else an estimate by the first pass, since enrichment has yet to run."""
    if memory.importance is not None:
        return memory.importance
    lists = tuple(memory.entities or ()), tuple(memory.key_points or ()), tuple(memory.tags or ())
    return infer([MemoryText(memory.text, times.from_stored(memory.created_at), memory.content_type, *lists)], None)[
        0
    ].importance
