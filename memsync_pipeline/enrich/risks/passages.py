"""The stored passages, among which a new memory's neighbours are sought."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.rows import Enriched, RowKey
from memsync_pipeline.model.evidence import Passage
from memsync_pipeline.store import Db
from memsync_pipeline.text.embedders import Vectors, unit_rows

WINDOW = 2000
"""A memory is compared with this many of its user's passages on either side in time, which keeps its cost flat."""


class StoredPassage(NamedTuple):
    """A row of `passages`, which describes the columns."""

    memory_id: int
    scope_id: int
    tenant_scope_id: int
    created_at: str
    role: str
    is_fix: int
    risk_id: int | None
    text: str
    vector: bytes

    @classmethod
    def of(cls, row: Enriched, passage: Passage) -> "StoredPassage":
        role, is_fix, text, vector = passage
        return cls(*row.key, row.tenant_scope_id, row.created_at, role, int(is_fix), None, text, vector)

    @property
    def key(self) -> RowKey:
        return self.memory_id, self.scope_id

    @property
    def order(self) -> tuple[str, bool, int]:
        """In a file without dates the order of the lines means little, and a fix must have come after its trouble."""
        return self.created_at, bool(self.is_fix and not self.created_at and self.role != "risk"), self.memory_id


def vectors_of(stored: Sequence[bytes]) -> Vectors:
    """They must be of one model."""
    return unit_rows(np.frombuffer(b"".join(stored), np.int8).reshape(len(stored), -1).astype(np.float32))


def passages_around(db: Db, scope_id: int, moment: str) -> list[StoredPassage]:
    select = f"SELECT {', '.join(StoredPassage._fields)} FROM passages WHERE scope_id = :id AND created_at"
    return [
        StoredPassage._make(row)
        for side in ("<= :at ORDER BY created_at DESC, memory_id DESC", "> :at ORDER BY created_at, memory_id")
        for row in db.all(f"{select} {side} LIMIT {WINDOW}", id=scope_id, at=moment)
    ]


def write_passages(db: Db, gone: Iterable[RowKey], new: Iterable[StoredPassage]) -> None:
    db.many("DELETE FROM passages WHERE memory_id = ? AND scope_id = ?", gone)
    db.insert("passages", StoredPassage._fields, new)
