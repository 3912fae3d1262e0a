"""Search and the graph of reasons."""

from collections.abc import Iterator
from statistics import mean

from evaluation.baselines import bm25_search
from evaluation.data import DataFolder, grouped
from evaluation.product import loaded
from evaluation.scores import Score, share_at_least, share_text

TRICK_QUESTION = 5


def reasons(data: DataFolder) -> Iterator[Score]:
    rows, queries = data.memories("peps"), data.gold("peps", "queries")
    tenant = rows[0]["tenant_id"]
    with loaded(rows) as product:
        hits = [product.recall(query["query"], tenant, 5) for query in queries]
        walkable = [
            (edge["source_id"], edge["relation"], edge["target_id"]) in product.edges_from(edge["source_id"], tenant)
            for edge in data.gold("peps", "edges")
        ]
    bm25 = bm25_search({row["id"]: " ".join(_strings([row["text"], row.get("meta")])) for row in rows})
    for place, limit, target in (("first", 1, 0.85), ("in the first five", 5, 0.95)):
        right = [query["record_id"] in found[:limit] for query, found in zip(queries, hits, strict=True)]
        baseline = share_text(query["record_id"] in bm25(query["query"], limit) for query in queries)
        yield share_at_least(f"Search on `peps`: the right record is {place} †", right, target, f"BM25 {baseline}")
    yield share_at_least("Edges of `peps` that a walk of the graph finds", walkable, 1)


def recall(data: DataFolder) -> Iterator[Score]:
    rows = data.memories("locomo")
    questions = [q for q in data.gold("locomo", "qa") if q["fully_covered"] and q["category"] != TRICK_QUESTION]
    bm25 = {
        tenant: bm25_search({row["id"]: row["text"] for row in own})
        for tenant, own in grouped(rows, "tenant_id").items()
    }
    with loaded(rows) as product:
        ours = mean(_recalled(q["memory_ids"], product.recall(q["question"], q["tenant_id"], 10)) for q in questions)
    plain = mean(_recalled(q["memory_ids"], bm25[q["tenant_id"]](q["question"], 10)) for q in questions)
    yield Score("Search on `locomo`: recall@10", f"{ours:.3f}", f"BM25 {plain:.3f}", "> BM25", ours > plain)


def _recalled(wanted: list[str], found: list[str]) -> float:
    return mean(source_id in found for source_id in wanted)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
