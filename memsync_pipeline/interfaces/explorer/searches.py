"""The pages that answer a question: a search, a slice, its memories, and segments side by side."""

from memsync_pipeline.interfaces.explorer.tables import columns, every_page, quote_rows
from memsync_pipeline.interfaces.explorer.visit import PAGE_SIZE, Page, Visit
from memsync_pipeline.interfaces.report import evidence_of
from memsync_pipeline.pipeline.questions import compare, slice_keys, slice_memories, slice_snapshot
from memsync_pipeline.pipeline.recall import recall
from memsync_pipeline.sample.privacy import is_anonymous
from memsync_pipeline.snapshots.browse.memories import Quote, all_memories, page_of, read_quotes

MOST_HITS = 50


def search(visit: Visit) -> Page:
    state, query = visit.read()[0], visit.text("q").strip()
    found = recall(visit.store, state.scope, query, limit=MOST_HITS) if query else None
    hits = {hit.memory.memory_id: hit.standing for hit in found.hits} if found else {}
    with visit.store.read() as db:
        quotes = list(read_quotes(db, state, visit.store.settings, hits, query).values())
    # Neither the hits that are withheld nor their number is told: a count would confirm a guess at private words.
    context = {"query": query, "memories": quotes, "standings": hits, "most": MOST_HITS}
    return Page("search", context, {"memories": lambda: quote_rows(quotes)})


def memories(visit: Visit) -> Page:
    state, wanted, settings, counts = visit.read()[0], visit.slice, visit.store.settings, dict[str, int]()

    def ids(before: str | None, limit: int) -> tuple[list[int], str | None]:
        if wanted.filters or is_anonymous(state.scope, settings):
            page = slice_memories(visit.store, wanted, limit=limit, before=before)
            counts.update(total=page["total"], withheld=page["withheld"])
            return page["memory_ids"], page["next"]
        with visit.store.read() as db:
            everything, members = all_memories(db, state, settings, wanted.start, wanted.end)
            counts.update(total=members.total, withheld=members.withheld)
            return page_of(db, state, settings, everything, before, limit)

    def pager(before: str | None, limit: int) -> tuple[list[Quote], str | None]:
        memory_ids, following = ids(before, limit)
        with visit.store.read() as db:
            return list(read_quotes(db, state, settings, memory_ids).values()), following

    quotes, following = pager(visit.text("before") or None, PAGE_SIZE)
    context = {"slice": wanted, "members": counts, "memories": quotes, "following": following}
    return Page("memories", context, {"memories": lambda: every_page(pager)})


def slice_of(visit: Visit) -> Page:
    state, wanted = visit.read()[0], visit.slice
    snapshot = slice_snapshot(visit.store, wanted)
    with visit.store.read() as db:
        context = {**evidence_of(db, visit.store, state, snapshot), "slice": wanted, "charts": {}}
    return Page("slice", context, {"themes": lambda: columns(snapshot["themes"], "title memory_count user_count")})


def segments(visit: Visit) -> Page:
    visit.read()
    wanted, key = visit.slice, visit.text("by")
    if not key:
        return Page("segments", {"keys": slice_keys(visit.store, wanted), "comparison": None})
    comparison = compare(visit.store, wanted, key)
    rows = [
        {"kind": difference["kind"], "title": difference["title"], **share}
        for difference in comparison["differences"]
        for share in difference["shares"]
    ]
    context = {
        "comparison": comparison,
        "filters": {group["value"]: group["where"] for group in comparison["groups"]},
        "excerpts": {memory["memory_id"]: memory["excerpt"] for memory in comparison["memories"]},
    }
    return Page("segments", context, {"differences": lambda: rows})
