"""How a live memory has changed, whoever changed it."""

from itertools import pairwise
from typing import Any, Literal, TypedDict

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import stored_meta
from memsync_pipeline.store import Row, Store
from memsync_pipeline.store.memories import MemoryName, find_memory
from memsync_pipeline.store.queries import column_json, column_text
from memsync_pipeline.store.records import attributes_of


class Revision(TypedDict):
    revision: int
    event: Literal["created", "updated"]
    changed_fields: list[str]
    diff: dict[str, dict[str, Any]]
    """By field, its `old` and `new` value."""
    created_at: str


def memory_history(store: Store, scope: Scope, name: MemoryName) -> list[Revision]:
    """Oldest first. Revision 0 is the creation."""
    with store.read() as db:
        memory = find_memory(db, scope, name)
        earlier = db.all("SELECT * FROM revisions WHERE memory_id = :id ORDER BY revision_id", id=memory.memory_id)
        current = db.all("SELECT * FROM memories WHERE memory_id = :id", id=memory.memory_id)
    created_at = memory.created_at or memory.stored_at
    history = [Revision(revision=0, event="created", changed_fields=[], diff={}, created_at=created_at)]
    for before, after in pairwise([*earlier, *current]):
        old, new = _fields(before), _fields(after)
        diff = {key: {"old": old.get(key), "new": new.get(key)} for key in old | new if old.get(key) != new.get(key)}
        if diff:
            history.append(
                Revision(
                    revision=len(history),
                    event="updated",
                    changed_fields=list(diff),
                    diff=diff,
                    created_at=before.revised_at,
                )
            )
    return history


def _fields(row: Row) -> dict[str, Any]:
    rest = column_json(row.record, dict)
    return {
        **rest.get("memsync", {}).get("extra", {}),
        "text": column_text(row.text),
        "created_at": row.created_at,
        **attributes_of(row),
        "metadata": column_json(row.metadata, dict),
        "meta": stored_meta(row.meta),
        "store": rest.get("store", "episodic"),
        "summary": rest.get("content", {}).get("summary"),
        "emotion": rest.get("emotion", {}),
        "associations": rest.get("associations", []),
    }
