"""What the bounded sample of a heavy user holds, against a random sample of the same size."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from statistics import mean

from evaluation.data import DataFolder, Row, grouped
from evaluation.product import loaded
from evaluation.scores import Score

MEMORIES = 100_000
IMPORTANT = 100
RANDOM_SAMPLES = 100


def coverage(data: DataFolder) -> Iterator[Score]:
    draw = random.Random(0)
    rows, intents = _heavy_user(data, draw)
    with loaded(rows) as product:
        sample = product.sample("heavy", "heavy")
    random_samples = [draw.sample(list(intents), len(sample)) for _ in range(RANDOM_SAMPLES)]
    important = {row["id"] for row in rows if row["importance"] > 0.8}

    for name, total, count in (
        ("Intents", len(set(intents.values())), lambda ids: len({intents[key] for key in ids})),
        ("High-importance memories", len(important), lambda ids: len(important.intersection(ids))),
    ):
        measure = f"{name} in the sample ({len(sample)} rows) of a user with {MEMORIES:,} memories"
        yield Score(measure, f"{count(sample)} of {total}", f"random {mean(map(count, random_samples)):.1f}")


def _heavy_user(data: DataFolder, draw: random.Random) -> tuple[list[Row], dict[str, str]]:
    """Numbered `clinc150` requests with Zipf-sized intents and a given importance, and the intent of each."""
    labels = data.intents()
    pools = grouped((row | {"intent": labels[row["id"]]} for row in data.memories("clinc150")), "intent")
    names = sorted(pools.keys() - {"oos"})
    draw.shuffle(names)
    chosen = draw.choices(names, [1 / rank for rank in range(1, len(names) + 1)], k=MEMORIES)
    important = set(draw.sample(range(MEMORIES), IMPORTANT))
    rows = [
        {
            "id": str(n),
            "tenant_id": "heavy",
            "user_id": "heavy",
            "text": f"{draw.choice(pools[intent])['text']} ({n})",
            "created_at": (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=10 * n)).isoformat(),
            "importance": draw.uniform(0.9, 1) if n in important else draw.uniform(0, 0.8),
        }
        for n, intent in enumerate(chosen)
    ]
    return rows, {str(n): intent for n, intent in enumerate(chosen)}
