"""Search memories and journal entries by their content and their reasons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now, to_stored
from memsync_pipeline.model.unicode import check_marks
from memsync_pipeline.model.why.meta import followed_meta
from memsync_pipeline.search.index import read_postings, update_index
from memsync_pipeline.search.terms import pieces, query_terms, term
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.memories import MemoryFilter, load_memories
from memsync_pipeline.store.records import StoredEntry, StoredMemory
from memsync_pipeline.text.tokens import words

MAX_HITS = 1000
MAX_QUERY_TERMS = 256
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_EXCERPT_WORDS = 40
_KEPT_QUERY_CHARACTERS = 2000


class Ranked(NamedTuple):
    node: int
    score: float
    piece: int
    """The record's best piece, as an index into `terms.pieces`."""


class Hit(NamedTuple):
    memory: StoredMemory
    score: float
    field: str
    """Where the best match is: `text`, `summary` or a path such as `meta.alternatives[1]`."""
    excerpt: str
    standing: str = "holds"
    replaced_by: int | None = None
    """The memory that supersedes it."""
    inferred: bool = False
    """Its standing comes from the reader, and not from an edge."""

    def standing_json(self) -> dict[str, Any]:
        return {"standing": self.standing, "replaced_by": self.replaced_by, "inferred": self.inferred}

    def to_json(self) -> dict[str, Any]:
        names = ("memory_id", "source_id", "uuid", "user_id", "text", "created_at")
        found = {"score": self.score, "field": self.field, "excerpt": self.excerpt}
        return {name: getattr(self.memory, name) for name in names} | found | self.standing_json()


class Results(NamedTuple):
    hits: list[Hit]
    candidates: int
    """Memories that share a word with the query, before any filter."""
    searched: int


class Ranking:
    """A scope's records by BM25: the mean of the best piece's score and the whole record's."""

    def __init__(self, db: Db, scope: Scope, query: str, *, is_journal: bool = False) -> None:
        self.terms = query_terms(check_marks(query, "The query"))[:MAX_QUERY_TERMS]
        table, postings = read_postings(db, scope, is_journal, self.terms)
        nodes, lengths = np.ascontiguousarray(table["node"]), table["length"].astype(np.float64)
        live = nodes != 0
        is_first = np.ones(len(nodes), bool)
        is_first[1:] = nodes[1:] != nodes[:-1]
        self._starts = np.flatnonzero(is_first)
        self._ends = np.append(self._starts[1:], len(nodes))
        self._nodes = nodes[self._starts]
        self.searched = int(np.count_nonzero(self._nodes))

        piece = postings["piece"].astype(np.intp)
        kept = live[piece]
        piece, found, counts = piece[kept], postings["term"][kept], postings["count"][kept].astype(np.float64)
        self._piece_scores, self._scores = np.zeros(len(nodes)), np.zeros(len(self._nodes))
        if len(piece):
            self._piece_scores = _bm25(found, piece, counts, lengths, live)
            self._scores = self._piece_scores
        if len(piece) and len(self._nodes) < len(nodes):
            record = (np.cumsum(is_first) - 1)[piece]
            # A term's postings are in piece order within a segment, so those of one record are adjacent.
            firsts = np.flatnonzero(np.append(True, (record[1:] != record[:-1]) | (found[1:] != found[:-1])))
            whole = _bm25(
                found[firsts],
                record[firsts],
                np.add.reduceat(counts, firsts),
                np.add.reduceat(lengths, self._starts),
                self._nodes != 0,
            )
            self._scores = (np.maximum.reduceat(self._piece_scores, self._starts) + whole) / 2

    @property
    def candidates(self) -> int:
        return int(np.count_nonzero(self._scores))

    def nodes(self) -> list[int]:
        """The records that share a term with the query."""
        return [int(node) for node in self._nodes[self._scores > 0]]

    def keep_only(self, nodes: list[int]) -> None:
        self._scores = self._scores * np.isin(self._nodes, nodes)

    def batches(self, size: int) -> Iterator[list[Ranked]]:
        """Best first, in growing batches. Of equals, the newer memory or the older entry comes first."""
        rest = np.flatnonzero(self._scores)
        while len(rest):
            scores = self._scores[rest]
            bar = np.partition(scores, -size)[-size] if size < len(rest) else 0
            best, rest = rest[scores >= bar], rest[scores < bar]
            best = best[np.lexsort((-self._nodes[best], -self._scores[best]))]
            while len(best):
                yield [self._match(record) for record in best[:size].tolist()]
                best, size = best[size:], min(size * 4, 4096)

    def _match(self, record: int) -> Ranked:
        piece = self._piece_scores[self._starts[record] : self._ends[record]].argmax()
        return Ranked(int(self._nodes[record]), round(float(self._scores[record]), 6), int(piece))

    def locate(self, match: Ranked, record: StoredMemory | StoredEntry) -> tuple[str, str]:
        """The field that matched best, and the stretch of it with the most of the query's terms."""
        parts = pieces(record.text, record.content.summary, followed_meta(record.meta_json))
        # A write since the index was read may have left the record with fewer pieces.
        field, text = parts[match.piece if match.piece < len(parts) else 0]
        spaced, wanted = text.split(), set(self.terms)
        start = 0
        if len(spaced) > _EXCERPT_WORDS:
            marks = {word: not wanted.isdisjoint(map(term, words(word))) for word in set(spaced)}
            density = np.convolve([marks[word] for word in spaced], np.ones(_EXCERPT_WORDS - 4), "valid")
            best = int(density.argmax())
            first = next((at for at in range(best, best + _EXCERPT_WORDS - 4) if marks[spaced[at]]), best)
            start = max(0, min(first - 4, len(spaced) - _EXCERPT_WORDS))
        excerpt = " ".join(spaced[start : start + _EXCERPT_WORDS])
        is_cut = start + _EXCERPT_WORDS < len(spaced) or len(excerpt) > 400
        return field, "…" * (start > 0) + excerpt[:400] + "…" * is_cut


def _bm25(
    terms: NDArray[np.uint32],
    units: NDArray[np.intp],
    counts: NDArray[np.float64],
    lengths: NDArray[np.float64],
    live: NDArray[np.bool_],
) -> NDArray[np.float64]:
    """A score per unit (a piece or a record), from one posting per term and unit."""
    # Postings come in long runs of one term, which are far cheaper to group than single postings.
    starts = np.flatnonzero(np.append(True, terms[1:] != terms[:-1]))
    sizes = np.diff(starts, append=len(terms))
    _, term_of_run = np.unique(terms[starts], return_inverse=True)
    holders = np.bincount(term_of_run, sizes)
    total = np.count_nonzero(live)
    rarity = np.repeat(np.log1p((total - holders + 0.5) / (holders + 0.5))[term_of_run], sizes)
    relative_length = lengths[units] * (total / lengths.sum(where=live))
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative_length)
    scores = np.bincount(units, rarity * counts * (_SATURATION + 1) / (counts + damping), minlength=len(lengths))
    # The order of the sum depends on how the index is laid out; rounding keeps that out of the ranking.
    return scores.round(9).astype(np.float64, copy=False)


def check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_HITS:
        raise InvalidInput(f"limit is {limit}. Use 1 to {MAX_HITS}.")


def search(
    store: Store,
    scope: Scope,
    query: str,
    *,
    limit: int = 10,
    where: MemoryFilter | None = None,
) -> Results:
    """The scope's best memories for any text, by their words alone."""
    check_limit(limit)
    update_index(store, scope)
    hits: list[Hit] = []
    with store.read() as db:
        ranking = Ranking(db, scope, query)
        for matches in ranking.batches(limit):
            memories = load_memories(db, scope, [match.node for match in matches])
            for match in matches:
                memory = memories.get(match.node)
                if memory is not None and len(hits) < limit and (where is None or where(memory)):
                    hits.append(Hit(memory, match.score, *ranking.locate(match, memory)))
            if len(hits) == limit:
                break
    return Results(hits, ranking.candidates, ranking.searched)


def add_recalls(store: Store, query: str, hits: list[Hit]) -> None:
    kept = query[:_KEPT_QUERY_CHARACTERS].replace("\x00", " ").encode(errors="replace").decode()
    at = to_stored(now())
    with store.write() as db:
        db.many(
            """INSERT INTO recalls (tenant_id, user_id, source_id, at, query)
            SELECT tenant_id, user_id, source_id, ?, ? FROM memories WHERE memory_id = ?""",
            ((at, kept, hit.memory.memory_id) for hit in hits),
        )
