"""The search index: an inverted index per user, kept in the store's own tables.

It is our own because the built-in ones fall short: FTS5 shares one index between tenants and keeps deleted words,
and PostgreSQL's ranks differently. A *segment* covers some of one user's records. It has an array of *pieces* (a text,
a rationale, one alternative) and, cut into *blocks* by the terms' leading bits, an array of *postings*. Triggers
queue each changed record, and a search first indexes its scope's queue.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.why.meta import followed_meta
from memsync_pipeline.search.terms import pieces, term
from memsync_pipeline.store import Db, Row, Store
from memsync_pipeline.store.queries import column_json, column_text, hold, in_scope, owned, run_in, select_in
from memsync_pipeline.text.tokens import words

PIECE = np.dtype([("node", "<i8"), ("length", "<u4")])
"""A record's pieces are adjacent, in the order of `terms.pieces`. Node 0 marks those of a record that has changed."""
POSTING = np.dtype([("term", "<u4"), ("piece", "<u4"), ("count", "u1")])

_BATCH_RECORDS = 10_000
_BLOCK_POSTINGS = 2048
_FULL_SEGMENT = 16_384
"""Segments with this many pieces are not merged further, which bounds the cost of any one write or erasure."""
_MERGE_FACTOR = 8
_MAX_CACHED_WORDS = 500_000


class Segment(NamedTuple):
    pieces: NDArray[np.void]
    postings: NDArray[np.void]
    """In term order."""


def row_pieces(row: Row) -> list[tuple[str, str]]:
    content = column_json(row.record, dict).get("content") if row.record else None
    summary = content.get("summary") if isinstance(content, dict) else None
    return pieces(column_text(row.text), summary, followed_meta(row.meta))


def searchable_rows(db: Db, scope: Scope, nodes: Collection[int]) -> list[Row]:
    columns = "tenant_id, user_id, text, meta, record"
    memories = f"SELECT memory_id AS node, {columns} FROM memories WHERE memory_id IN :keys"
    entries = f"SELECT -entry_id AS node, {columns} FROM journal WHERE entry_id IN :keys"
    rows = select_in(db, memories, [node for node in nodes if node > 0])
    rows += select_in(db, entries, [-node for node in nodes if node < 0])
    return [row for row in rows if owned(scope, row)]


def build_segment(rows: Sequence[Row], term_of: Callable[[str], int]) -> Segment:
    nodes, texts = [], []
    for row in rows:
        for _, text in row_pieces(row):
            nodes.append(row[0])
            texts.append(words(text))
    table = np.empty(len(nodes), PIECE)
    table["node"], table["length"] = nodes, [len(text) for text in texts]
    found = np.fromiter(map(term_of, chain.from_iterable(texts)), np.uint64)
    piece = np.repeat(np.arange(len(nodes), dtype=np.uint64), table["length"])
    pairs, counts = np.unique(found << np.uint64(32) | piece, return_counts=True)
    postings = np.empty(len(pairs), POSTING)
    postings["term"], postings["piece"] = pairs >> np.uint64(32), pairs & np.uint64(0xFFFFFFFF)
    postings["count"] = np.minimum(counts, 255)
    return Segment(table, postings)


def update_index(store: Store, scope: Scope | None = None) -> int:
    """Index what is queued for a scope, or for every scope. Returns the number of changes indexed."""
    where, key = ("1 = 1", {}) if scope is None else (in_scope(scope), scope.key)
    with store.read() as db:
        # Stop at what is queued now, or a busy writer would keep a search waiting for ever.
        last = db.value(f"SELECT max(queue_id + 0) FROM search_queue WHERE {where}", **key)
    queue = f"""
        SELECT tenant_id, user_id, queue_id, node FROM search_queue WHERE {where} AND queue_id + 0 <= :last
        ORDER BY tenant_id, user_id, queue_id LIMIT {_BATCH_RECORDS}"""
    term_of, indexed = lru_cache(_MAX_CACHED_WORDS)(term), 0
    while last is not None:
        queued: defaultdict[Scope, dict[int, int]] = defaultdict(dict)
        with store.read() as db:
            for tenant_id, user_id, queue_id, node in db.all(queue, last=last, **key):
                queued[Scope(tenant_id, user_id)][queue_id] = node
            rows = {user: searchable_rows(db, user, set(nodes.values())) for user, nodes in queued.items()}
        if not queued:
            break
        # Words are counted outside the write transaction, so that other writers get their turn.
        built = {user: _segments_by_kind(rows[user], term_of) for user in queued}
        with store.write() as db:
            for tenant_id in sorted({user.tenant_id for user in queued}):
                hold(db, "search", tenant_id)
            indexed += sum(_apply(db, user, queued[user], built[user]) for user in queued)
    return indexed


def _segments_by_kind(rows: Sequence[Row], term_of: Callable[[str], int]) -> dict[bool, Segment]:
    kinds = {is_journal: [row for row in rows if (row[0] < 0) == is_journal] for is_journal in (False, True)}
    return {is_journal: build_segment(own, term_of) for is_journal, own in kinds.items() if own}


def _apply(db: Db, user: Scope, queued: dict[int, int], built: dict[bool, Segment]) -> int:
    sql = "SELECT count(*) FROM search_queue WHERE queue_id IN :ids"
    if db.value(sql, ids=list(queued)) < len(queued):
        return 0  # another search, or an erasure, got here first, so what we read may be out of date
    db.run("DELETE FROM search_queue WHERE queue_id IN :ids", ids=list(queued))
    for is_journal in (False, True):
        if nodes := [node for node in queued.values() if (node < 0) == is_journal]:
            segments = _retire(db, user, is_journal, nodes, purge=False)
            if is_journal in built:
                _add(db, user, is_journal, built[is_journal], segments)
    return len(queued)


def _retire(db: Db, user: Scope, is_journal: bool, nodes: Sequence[int], *, purge: bool) -> dict[int, int]:
    """Take records out of the user's segments. Returns the sizes of the segments that were not rewritten, by id.

    Postings of retired records are dropped once they are a third of a segment, or with `purge` at once.
    """
    sizes, first, last = {}, min(nodes, default=0), max(nodes, default=0)
    sql = f"""
        SELECT segment_id, first_node, last_node, piece_count FROM search_segments
        WHERE {in_scope(user)} AND is_journal = :is_journal"""
    for segment_id, first_node, last_node, piece_count in db.all(sql, is_journal=int(is_journal), **user.key):
        sizes[segment_id] = piece_count
        if not purge and (last < first_node or last_node < first):
            continue
        stored = db.value("SELECT pieces FROM search_segments WHERE segment_id = :id", id=segment_id)
        table = np.frombuffer(stored, PIECE).copy()
        gone = np.isin(table["node"], nodes)
        table["node"][gone] = 0
        retired = np.count_nonzero(table["node"] == 0)
        if retired > (0 if purge else piece_count // 3):
            remainder = _merged([Segment(table, load_segment(db, segment_id).postings)])
            _drop(db, [segment_id])
            _save(db, user, is_journal, remainder)
            del sizes[segment_id]
        elif gone.any():
            sql = "UPDATE search_segments SET pieces = :pieces WHERE segment_id = :id"
            db.run(sql, pieces=table.tobytes(), id=segment_id)
    return sizes


def _add(db: Db, user: Scope, is_journal: bool, segment: Segment, sizes: dict[int, int]) -> None:
    """Save a segment, merged with smaller ones once there are enough of about its size."""
    while len(segment.pieces) < _FULL_SEGMENT:
        ceiling = min(_FULL_SEGMENT, len(segment.pieces) * _MERGE_FACTOR // 2)
        peers = [segment_id for segment_id, size in sizes.items() if size < ceiling]
        if len(peers) < _MERGE_FACTOR and sum(sizes[peer] for peer in peers) < _FULL_SEGMENT:
            break
        segment = _merged([*(load_segment(db, peer) for peer in peers), segment])
        _drop(db, peers)
        sizes = {segment_id: size for segment_id, size in sizes.items() if segment_id not in peers}
    _save(db, user, is_journal, segment)


def _merged(segments: Iterable[Segment]) -> Segment:
    tables, lists, offset = [], [], 0
    for table, postings in segments:
        live = table["node"] != 0
        kept = postings[live[postings["piece"]]]
        kept["piece"] = (np.cumsum(live) - 1 + offset)[kept["piece"]]
        tables.append(table[live])
        lists.append(kept)
        offset += len(tables[-1])
    postings = np.concatenate(lists)
    return Segment(np.concatenate(tables), postings[np.argsort(postings["term"], kind="stable")])


def load_segment(db: Db, segment_id: int) -> Segment:
    table = db.value("SELECT pieces FROM search_segments WHERE segment_id = :id", id=segment_id)
    blocks = db.column("SELECT postings FROM search_blocks WHERE segment_id = :id ORDER BY block", id=segment_id)
    return Segment(np.frombuffer(table, PIECE), np.frombuffer(b"".join(blocks), POSTING))


def _save(db: Db, user: Scope, is_journal: bool, segment: Segment) -> None:
    table, postings = segment
    if not len(table):
        return
    shift = 32 - (len(postings) // _BLOCK_POSTINGS).bit_length()
    segment_id = db.value(
        """INSERT INTO search_segments (tenant_id, user_id, is_journal, first_node, last_node, piece_count, block_shift,
            pieces)
        VALUES (:tenant_id, :user_id, :is_journal, :first, :last, :count, :shift, :pieces) RETURNING segment_id""",
        is_journal=int(is_journal),
        first=int(table["node"].min()),
        last=int(table["node"].max()),
        count=len(table),
        shift=shift,
        pieces=table.tobytes(),
        **user.key,
    )
    numbers, starts = np.unique(postings["term"].astype(np.int64) >> shift, return_index=True)
    blocks = zip(numbers.tolist(), np.split(postings, starts[1:]), strict=False)
    rows = ((segment_id, number, block.tobytes()) for number, block in blocks)
    db.many("INSERT INTO search_blocks (segment_id, block, postings) VALUES (?, ?, ?)", rows)


def _drop(db: Db, segment_ids: Sequence[int]) -> None:
    run_in(db, "DELETE FROM search_blocks WHERE segment_id IN :keys", segment_ids)
    run_in(db, "DELETE FROM search_segments WHERE segment_id IN :keys", segment_ids)


def purge_records(db: Db, user: Scope, nodes: Sequence[int]) -> None:
    """Leave no posting of these records, nor of the earlier wording of any of the user's records."""
    hold(db, "search", user.tenant_id)
    run_in(db, f"DELETE FROM search_queue WHERE {in_scope(user)} AND node IN :keys", nodes, **user.key)
    for is_journal in (False, True):
        _retire(db, user, is_journal, [node for node in nodes if (node < 0) == is_journal], purge=True)


def purge_scope(db: Db, scope: Scope) -> None:
    hold(db, "search", scope.tenant_id)
    db.run(f"DELETE FROM search_queue WHERE {in_scope(scope)}", **scope.key)
    sql = f"SELECT segment_id FROM search_segments WHERE {in_scope(scope)} AND is_journal IN (0, 1)"
    _drop(db, db.column(sql, **scope.key))


def read_postings(db: Db, scope: Scope, is_journal: bool, terms: Sequence[int]) -> Segment:
    """All of the scope's pieces, and their postings for these terms (in no order)."""
    sql = f"""
        SELECT segment_id, block_shift, piece_count, pieces FROM search_segments
        WHERE {in_scope(scope)} AND is_journal = :is_journal"""
    segments = db.all(sql, is_journal=int(is_journal), **scope.key)
    offsets, by_shift, offset = {}, defaultdict(list), 0
    for segment_id, shift, piece_count, _ in segments:
        offsets[segment_id] = offset
        by_shift[shift].append(segment_id)
        offset += piece_count
    blocks: list[Row] = []
    for shift, segment_ids in by_shift.items():
        sql = "SELECT segment_id, postings FROM search_blocks WHERE segment_id IN :keys AND block IN :blocks"
        blocks += select_in(db, sql, segment_ids, blocks=sorted({one >> shift for one in terms}))
    postings = np.frombuffer(b"".join(block[1] for block in blocks), POSTING)
    wanted = np.flatnonzero(np.isin(np.ascontiguousarray(postings["term"]), np.array(terms, np.uint32)))
    ends = np.cumsum([len(block[1]) // POSTING.itemsize for block in blocks])
    starts = np.array([offsets[block[0]] for block in blocks], np.uint32)
    postings = postings.take(wanted)
    postings["piece"] += starts[np.searchsorted(ends, wanted, side="right")]
    return Segment(np.frombuffer(b"".join(segment[3] for segment in segments), PIECE), postings)
