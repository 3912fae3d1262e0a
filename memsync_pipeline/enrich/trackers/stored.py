"""The rows of trackers, their scores and their vectors."""

import io
import re
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import orjson

from memsync_pipeline.enrich.rows import RowKey
from memsync_pipeline.enrich.trackers.matcher import Matcher
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import select_in
from memsync_pipeline.text.embedders import Vectors, unit_rows

# How a question opens. An embedding would take these words for part of the subject.
_OPENING = re.compile(r"(?i)(?:\w+ ){0,2}?(?:(?:talk|speak|write|ask)(?:s|ed|ing)? about|mention(?:s|ed|ing)?) (?=\w)")


@dataclass(slots=True)
class TrackerRow:
    """A row of `trackers`, which describes the columns."""

    tracker_id: int
    name: str
    question: str
    examples: str
    counter_examples: str
    embedder: str
    anchors: bytes | None
    read_to: int | None
    sample_end: int | None
    gate: float | None
    scored: int
    fitted: int
    matcher: bytes | None

    @property
    def wanted(self) -> list[str]:
        """The question's subject, then the examples."""
        opening = _OPENING.match(self.question)
        return [self.question[opening.end() if opening else 0 :], *orjson.loads(self.examples)]

    @property
    def unwanted(self) -> list[str]:
        return list(orjson.loads(self.counter_examples))

    def anchor_vectors(self) -> Vectors:
        return np.frombuffer(self.anchors or b"", np.float32).reshape(len(self.wanted) + len(self.unwanted), -1)

    def fitted_matcher(self) -> Matcher | None:
        if self.matcher is None:
            return None
        file = io.BytesIO(self.matcher)
        *vectors, cutoff = (np.load(file) for _ in Matcher._fields)
        return Matcher._make([*vectors, float(cutoff)])

    def save(self, db: Db) -> None:
        values = {name: getattr(self, name) for name in _COLUMNS}
        assignments = ", ".join(f"{name} = :{name}" for name in _COLUMNS[1:])
        db.run(f"UPDATE trackers SET {assignments} WHERE tracker_id = :tracker_id", **values)


_COLUMNS = [field.name for field in fields(TrackerRow)]


class Scored(NamedTuple):
    """A row of `tracker_scores`."""

    tracker_id: int
    memory_id: int
    scope_id: int
    created_at: str
    likeness: float
    verdict: int | None = None
    score: float = 0.0
    matched: int = 0
    sentence: int = 0

    @property
    def key(self) -> RowKey:
        return self.memory_id, self.scope_id


SCORES = f"SELECT {', '.join(Scored._fields)} FROM tracker_scores"


def read_trackers(db: Db, tenant_id: str, name: str | None = None) -> list[TrackerRow]:
    named = "" if name is None else "AND name = :name"
    query = f"SELECT {', '.join(_COLUMNS)} FROM trackers WHERE tenant_id = :tenant {named} ORDER BY tracker_id"
    return [TrackerRow(*row) for row in db.all(query, tenant=tenant_id, name=name)]


def scores_of(db: Db, keys: Collection[RowKey]) -> list[Scored]:
    """By every tracker."""
    rows = map(Scored._make, select_in(db, f"{SCORES} WHERE memory_id IN :keys", {key[0] for key in keys}))
    return [row for row in rows if row.key in keys]


def write_scores(db: Db, removed: Collection[Scored], added: Collection[Scored]) -> None:
    db.many(
        "DELETE FROM tracker_scores WHERE tracker_id = ? AND memory_id = ? AND scope_id = ?", (r[:3] for r in removed)
    )
    db.insert("tracker_scores", Scored._fields, added)


def packed_matcher(matcher: Matcher) -> bytes:
    file = io.BytesIO()
    for part in matcher:
        np.save(file, part)
    return file.getvalue()


def packed_vectors(vectors: Vectors) -> bytes:
    """Only their directions matter, so each is stretched to fill its 8 bits."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    return bytes(np.rint(vectors / peaks * 127).astype(np.int8).tobytes())


def unpacked_vectors(packed: bytes, width: int) -> Vectors:
    return unit_rows(np.frombuffer(packed, np.int8).reshape(-1, width).astype(np.float32))


def read_vectors(db: Db, keys: Collection[RowKey]) -> dict[RowKey, bytes]:
    query = "SELECT memory_id, scope_id, vectors FROM tracker_vectors WHERE memory_id IN :keys"
    return {(row[0], row[1]): row[2] for row in select_in(db, query, {key[0] for key in keys})}
