"""Topics and themes, against the intents of `clinc150`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import mean

from sklearn.metrics import adjusted_rand_score

from evaluation import baselines
from evaluation.data import DataFolder, Row, grouped
from evaluation.product import cited_ids, loaded
from evaluation.scores import Score, at_least, share_at_least

OUT_OF_SCOPE = "oos"
BATCHES = 20


def default_embedder(data: DataFolder) -> Iterator[Score]:
    with loaded(data.memories("clinc150")) as product:
        index = _product_index(data, product.topic_ids())
    baseline = f"TF-IDF {_baseline_index(data, baselines.tfidf_topics):.3f}"
    yield at_least("Topics on `clinc150`: adjusted Rand index per tenant", index, 0.79, baseline)


def minilm(data: DataFolder) -> Iterator[Score]:
    with loaded(data.memories("clinc150"), embedder="minilm") as product:
        index = _product_index(data, product.topic_ids())
    baseline = "BERTopic is not installed"
    if baselines.bertopic_is_installed():
        baseline = f"BERTopic {_baseline_index(data, baselines.bertopic_topics):.3f}"
    yield at_least("Topics with MiniLM", index, 0.83, baseline)


def languages(data: DataFolder) -> Iterator[Score]:
    rows, intents = data.memories("xsid"), {row["id"]: row["intent"] for row in data.gold("xsid", "topics")}
    with loaded(rows, users=False) as product:
        topic_ids = product.topic_ids()
    indices = {
        tenant: adjusted_rand_score([intents[row["id"]] for row in own], [topic_ids[row["id"]] for row in own])
        for tenant, own in sorted(grouped(rows, "tenant_id").items())
    }
    result = ", ".join(f"{tenant.split('-')[1]} {index:.2f}" for tenant, index in indices.items())
    yield Score("Topics on `xsid`: adjusted Rand index by language", result)


def batches(data: DataFolder) -> Iterator[Score]:
    rows = data.memories("clinc150")
    tenants = grouped(sorted(rows, key=lambda row: row["created_at"]), "tenant_id").values()

    def part(start: int, end: int) -> list[Row]:
        return [row for own in tenants for row in own[len(own) * start // BATCHES : len(own) * end // BATCHES]]

    with loaded(rows) as product:
        at_once = _product_index(data, product.topic_ids())
    kept = []
    with loaded(part(0, 1)) as product:
        for batch in range(1, BATCHES):
            before = product.topic_ids()
            product.load(part(batch, batch + 1))
            after = product.topic_ids()
            # A single step might fall between two regroupings, so each of the last, which add 5 to 6%, is counted.
            if batch >= BATCHES - 3:
                kept += [after[source_id] == topic_id for source_id, topic_id in before.items()]
    in_batches = _product_index(data, after)
    yield at_least(f"Topics after {BATCHES} batches", in_batches, at_once - 0.05, f"one load {at_once:.3f}")
    yield share_at_least("Memories that keep their topic through a batch (the last three, 5 to 6% each)", kept, 0.95)


def themes(data: DataFolder) -> Iterator[Score]:
    intents = data.intents()
    found, pure = [], []
    with loaded(data.memories("clinc150")) as product:
        for user in data.gold("clinc150", "user_themes"):
            snapshot = product.snapshot(user["tenant_id"], user["user_id"])
            shown = set()
            for theme in snapshot["themes"][:8]:
                cited = [intents[source_id] for source_id in cited_ids(snapshot, theme)]
                commonest = Counter(cited).most_common(1)[0][0]
                shown.add(commonest)
                pure += [intent == commonest for intent in cited]
            found += [theme["intent"] in shown for theme in user["themes"]]
    yield share_at_least("A user's five main intents among their first eight themes", found, 0.9)
    yield share_at_least("Memories cited by those themes that have the theme's intent", pure, 0.9)


def _product_index(data: DataFolder, topic_ids: dict[str, int]) -> float:
    return _mean_rand_index(data, lambda rows: [topic_ids[row["id"]] for row in rows])


def _baseline_index(data: DataFolder, cluster: Callable[[list[str]], Sequence[int]]) -> float:
    return _mean_rand_index(data, lambda rows: cluster([row["text"] for row in rows]))


def _mean_rand_index(data: DataFolder, cluster: Callable[[list[Row]], Sequence[int]]) -> float:
    """Out-of-scope rows are clustered with the rest, but not scored."""
    intents = data.intents()
    indices = []
    for rows in grouped(data.memories("clinc150"), "tenant_id").values():
        pairs = zip((intents[row["id"]] for row in rows), cluster(rows), strict=True)
        indices.append(adjusted_rand_score(*zip(*(pair for pair in pairs if pair[0] != OUT_OF_SCOPE), strict=True)))
    return mean(indices)
