"""Trackers, each given only the name of a label. The matcher was tuned on the other half of the labels."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from statistics import mean, median

from evaluation.data import DataFolder, Row, grouped
from evaluation.product import loaded
from evaluation.scores import Score, at_least, f1
from memsync_pipeline.text.tokens import stem, words

INTENT_ROWS = 20
PRODUCT_ROWS = 50
"""The least that a tenant has of a label that is scored."""
TUNED_PRODUCTS = ("Checking", "Credit reporting", "Mortgage")
ABSENT_PER_TENANT = 3
_FUNCTION_WORDS = {"a", "are", "can", "do", "for", "from", "how", "i", "of", "or", "other", "what", "you"}


def intents(data: DataFolder) -> Iterator[Score]:
    labels = {key: intent.replace("_", " ") for key, intent in data.intents().items() if intent != "oos"}

    def is_held_out(label: str) -> bool:
        return zlib.crc32(label.replace(" ", "_").encode()) % 2 == 1

    rows = data.memories("clinc150")
    ours, keywords, strays = _scored(rows, labels, INTENT_ROWS, is_held_out, absent=ABSENT_PER_TENANT)
    measure = f"Trackers on `clinc150`: mean F1 of {len(ours)} held-out intents in their tenants"
    yield at_least(measure, mean(ours.values()), 0.75, f"keywords {mean(keywords.values()):.3f}")
    yield Score("Trackers for an intent that the tenant lacks: median share matched", f"{median(strays):.1%}")


def products(data: DataFolder) -> Iterator[Score]:
    labels = {row["id"]: row["product"] for row in data.gold("cfpb_products", "topics")}
    ours, keywords, _ = _scored(data.memories("cfpb_products"), labels, PRODUCT_ROWS, lambda _: True)
    held_out = [key for key in ours if not key[1].startswith(TUNED_PRODUCTS)]
    for keys, which in ((list(ours), "largest"), (held_out, "held-out")):
        measure = f"Trackers on `cfpb_products`: mean F1 of the {len(keys)} {which} products"
        baseline = mean(keywords[key] for key in keys)
        yield at_least(measure, mean(ours[key] for key in keys), 0.5, f"keywords {baseline:.3f}")


def _scored(
    rows: list[Row], labels: dict[str, str], least: int, is_wanted: Callable[[str], bool], absent: int = 0
) -> tuple[dict[tuple[str, str], float], dict[tuple[str, str], float], list[float]]:
    """Our F1 and the keywords', by tenant and label; and the shares that match a label which the tenant lacks."""
    ours, keywords, strays = {}, {}, []
    wanted = sorted(filter(is_wanted, set(labels.values())), key=lambda label: zlib.crc32(label.encode()))
    with loaded(rows) as product:
        for tenant, own in grouped(rows, "tenant_id").items():
            counts = Counter(labels.get(row["id"]) for row in own)
            for label in (label for label in wanted if counts[label] >= least):
                true = {row["id"] for row in own if labels.get(row["id"]) == label}
                ours[tenant, label] = f1(product.tracked(label, tenant), true)
                keywords[tenant, label] = f1(_with_keywords(label, own), true)
            lacking = [label for label in wanted if not counts[label]][:absent]
            strays += (len(product.tracked(label, tenant)) / len(own) for label in lacking)
    return ours, keywords, strays


def _with_keywords(label: str, rows: list[Row]) -> set[str]:
    """The rows with every stem of one of the label's alternatives."""
    parts = label.replace(" or ", ",").split(",")
    stems = [{stem(word) for word in words(part) if word not in _FUNCTION_WORDS} for part in parts]
    said = {row["id"]: set(map(stem, words(row["text"]))) for row in rows}
    return {key for key, own in said.items() if any(part and part <= own for part in stems)}
