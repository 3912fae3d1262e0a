"""What erased records said and were called, kept for one transaction to find where else it stands."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from memsync_pipeline.model.memory import ATTRIBUTES
from memsync_pipeline.store import Db, Row
from memsync_pipeline.store.queries import column_text, select_in
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import stem, words

_WORDED = ", ".join(["text", *(name for name, given in ATTRIBUTES.items() if given.kind != "share")])


@dataclass(slots=True)
class Traces:
    memory_ids: set[int] = field(default_factory=set)
    forgotten_ids: set[int] = field(default_factory=set)
    """Those of `memory_ids` that had been deleted, so that their words are no longer known."""
    boilerplate_ids: set[int] = field(default_factory=set)
    names: set[tuple[str, str]] = field(default_factory=set)
    """Each record's user, with its UUID and with its source_id."""
    texts: list[str] = field(default_factory=list)
    """Every wording that they have had, with the labels given to them."""

    def note(self, db: Db, memories: Collection[Row], entries: Collection[Row], tombstones: Collection[Row]) -> None:
        """Call it before the records are deleted."""
        live = {row.memory_id for row in memories}
        deleted = {row.node for row in tombstones if row.node > 0} - live
        self.memory_ids |= live | deleted
        self.forgotten_ids |= deleted
        self.names |= {(row.user_id, name) for row in (*memories, *entries, *tombstones) for name in _names(row)}
        self.texts += [*wordings(db, "memories", live), *wordings(db, "revisions", live)]
        said = select_in(db, "SELECT text FROM journal WHERE entry_id IN :keys", [row.entry_id for row in entries])
        self.texts += (row.text for row in said)
        signals = select_in(db, "SELECT memory_id, signals FROM facts WHERE memory_id IN :keys", live)
        self.boilerplate_ids |= {row.memory_id for row in signals if "boilerplate" in row.signals.split()}


def _names(record: Row) -> tuple[str, str]:
    return record.uuid, record.source_id


def wordings(db: Db, table: str, memory_ids: Collection[int]) -> list[str]:
    rows = select_in(db, f"SELECT {_WORDED} FROM {table} WHERE memory_id IN :keys", memory_ids)
    return [column_text(value) for row in rows for value in row if value]


def words_of(texts: Iterable[str]) -> set[str]:
    """As a snapshot may show them: masked, and perhaps inflected. The shortest say nothing."""
    found = {word for text in texts for word in words(mask(text))}
    return {stem(word) for word in found if len(word) > (2 if word.isascii() else 1)}
