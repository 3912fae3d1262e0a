"""Print a sample of titles with ten memories each, for a reader to judge: `python -m evaluation.titles DATA_FOLDER`."""

import argparse
import random
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path

from evaluation.data import DataFolder, grouped
from evaluation.product import loaded

SETS = (
    *("issue_titles", "app_reviews_fr", "cfpb_products", "cfpb_loans", "changelog", "clinc150", "locomo"),
    *("earnings_calls", "pitches", "reviews", "stressors", "central_banks"),
)
TENANTS_PER_SET = 2
MEMBERS = 10
MAX_CHARACTERS = 300


def entries(data: DataFolder, name: str, draw: random.Random, *, with_topics: bool) -> Iterator[str]:
    """The themes in some tenants' snapshots, each with memories drawn at random from all of its own."""
    tenants = grouped(data.memories(name), "tenant_id")
    for tenant in draw.sample(sorted(tenants), min(TENANTS_PER_SET, len(tenants))):
        with loaded(tenants[tenant], users=False) as product:
            themes, topic_ids = product.snapshot(tenant)["themes"], product.topic_ids()
        titled = [(theme["title"], theme.get("topic_ids", [theme["topic_id"]])) for theme in themes]
        if with_topics:
            titled += [(topic["title"], [topic["id"]]) for theme in themes for topic in theme["children"]]
        for title, topics in titled:
            texts = [" ".join(row["text"].split()) for row in tenants[tenant] if topic_ids[row["id"]] in topics]
            lines = (f"- {text[:MAX_CHARACTERS]}" for text in draw.sample(texts, min(MEMBERS, len(texts))))
            yield "\n".join((f"{title}  [{name}, {tenant}, {len(texts):,} memories]", *lines))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation.titles", description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--with-topics", action="store_true", help="sample the topics under the themes too")
    options = parser.parse_args()
    by_set = []
    for name in SETS:
        draw = random.Random(f"{options.seed} {name}")
        by_set.append(list(entries(DataFolder(options.data_folder), name, draw, with_topics=options.with_topics)))
        draw.shuffle(by_set[-1])
    for number, entry in enumerate(islice(filter(None, chain(*zip_longest(*by_set))), options.count), start=1):
        print(f"## {number}. {entry}\n")


if __name__ == "__main__":
    main()
