"""Remove the excerpts of erased records from the evidence of those that survive."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from memsync_pipeline.model.digests import digest
from memsync_pipeline.model.fields import dump_json
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.operations.erasure.traces import Traces
from memsync_pipeline.search.index import purge_records
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import column_json

SHORTEST_QUOTE = 12
"""Evidence that names no record quotes an erased one if they have this many characters in common."""

EvidenceItem = dict[str, Any]

_HOLDERS = (
    ("revisions", "revision_id", "memory_id"),
    ("memories", "memory_id", "memory_id"),
    ("journal", "entry_id", "-entry_id"),
)


def clue_for(text: str) -> str:
    """Stands for an erased excerpt or id until the inbox has been cleared of it."""
    return digest(_squeezed(text)).hex()


def remove_excerpts(value: Any, is_erased: Callable[[EvidenceItem], bool]) -> list[str]:
    """From all the evidence in parsed JSON, in place. Returns those that went."""
    return [item.pop("excerpt") for item in list(_with_excerpts(value)) if is_erased(item)]


def _with_excerpts(value: Any) -> Iterator[EvidenceItem]:
    if isinstance(value, dict):
        if isinstance(value.get("excerpt"), str):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _with_excerpts(item)


def _squeezed(text: str) -> str:
    return " ".join(text.casefold().split()).strip(" .…\"'“”")


def erase_excerpts(db: Db, tenant_id: str, traces: Traces) -> list[str]:
    """Call it once the records are deleted. Returns the `clue_for` of each that went."""
    quotes = _Quotes(db, tenant_id, traces)
    removed: list[str] = []
    for table, key, node in _HOLDERS:
        rows = db.all(
            f"""SELECT {key} AS row_key, {node} AS node, user_id, meta FROM {table}
                WHERE tenant_id = :tenant AND meta IS NOT NULL AND meta LIKE :pattern""",
            tenant=tenant_id,
            pattern='%"excerpt"%',
        )
        edited: defaultdict[str, dict[int, tuple[str, int]]] = defaultdict(dict)
        for row in rows:
            meta = column_json(row.meta, dict)
            if gone := remove_excerpts(meta, quotes.test_for(row.user_id)):
                edited[row.user_id][row.row_key] = dump_json(meta), row.node
                removed += gone
        for user_id, edits in edited.items():
            _rewrite(db, Scope(tenant_id, user_id), table, key, edits)
    return list(map(clue_for, removed))


def _rewrite(db: Db, user: Scope, table: str, key: str, edits: dict[int, tuple[str, int]]) -> None:
    nodes = [node for _, node in edits.values()]
    purge_records(db, user, nodes)
    newest = db.value("SELECT max(revision_id) FROM revisions") or 0
    db.many(f"UPDATE {table} SET meta = ? WHERE {key} = ?", ((meta, row_key) for row_key, (meta, _) in edits.items()))
    # The trigger's revision holds the excerpt, and would count as the writer's having given new reasons.
    db.many("DELETE FROM revisions WHERE memory_id = ? AND revision_id > ?", ((node, newest) for node in nodes))
    db.insert("search_queue", ("tenant_id", "user_id", "node"), ((*user, node) for node in nodes))


class _Quotes:
    def __init__(self, db: Db, tenant_id: str, traces: Traces) -> None:
        self._db, self._tenant_id, self._owned = db, tenant_id, traces.names
        self._names = {name.lower() for _, name in traces.names}
        self._texts = {text for text in map(_squeezed, traces.texts) if len(text) >= SHORTEST_QUOTE}

    def test_for(self, writer: str) -> Callable[[EvidenceItem], bool]:
        def is_erased(item: EvidenceItem) -> bool:
            if named := [str(name) for name in (item.get("record_id"), item.get("raw_record_id")) if name]:
                return any(self._is_erased(writer, name) for name in named)
            excerpt = _squeezed(item["excerpt"])
            return len(excerpt) >= SHORTEST_QUOTE and any(excerpt in text or text in excerpt for text in self._texts)

        return is_erased

    def _is_erased(self, writer: str, name: str) -> bool:
        """An id means the writer's own record, if they have one."""
        if name.lower() not in self._names:
            return False
        own = "WHERE tenant_id = :tenant AND user_id = :user AND source_id = :name"
        query = f"SELECT 1 FROM memories {own} UNION ALL SELECT 1 FROM journal {own}"
        return (writer, name) in self._owned or not self._db.first(
            query, tenant=self._tenant_id, user=writer, name=name
        )
