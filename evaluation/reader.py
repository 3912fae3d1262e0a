"""The reader beside the first pass alone, sentence by sentence and pair by pair."""

from collections.abc import Callable, Iterator
from pathlib import Path

from evaluation.data import DataFolder, Row
from evaluation.scores import Score, at_least, f1, share_at_least, share_at_most, share_text
from memsync_pipeline.settings import load_settings
from memsync_pipeline.text.reader import Reader, Reading, first_pass, load_reader, pull_base_model, read_gated
from training.examples import read_pairs, read_sentences

FRESH = Path(__file__).parent / "fresh"

# The set, its answers' file and field, our label, and the target F1.
TASKS = [
    ("reviews", "problems", "problem", "risk", 0.58),
    ("earnings_calls", "claims", "risk", "risk", 0.65),
    ("central_banks", "claims", "forward_looking", "forward", 0.68),
    ("central_banks", "claims", "uncertain", "hedged", 0.55),
    ("earnings_calls", "claims", "forward_looking", "forward", None),
    ("earnings_calls", "claims", "promotional", "promotional", None),
    ("earnings_calls", "claims", "boilerplate", "boilerplate", None),
    ("locomo", "claims", "risk", "risk", None),
]


def half(data: DataFolder, data_set: str, gold: str, *, tuning: bool = False) -> list[Row]:
    """Labelled rows with their text. Tenants in even places by name may set cut-offs; only the others are reported."""
    memories = data.memories(data_set)
    tenants = sorted({row["tenant_id"] for row in memories})[0 if tuning else 1 :: 2]
    texts = {row["id"]: row["text"] for row in memories if row["tenant_id"] in tenants}
    return [row | {"text": texts[row["id"]]} for row in data.gold(data_set, gold) if row["id"] in texts]


def _reader() -> Reader:
    return load_reader(pull_base_model(load_settings().model_folder))


def _both_models() -> Callable[[list[str]], tuple[list[Reading], list[Reading]]]:
    """Readings by the gated reader and by the first pass alone. Each text is read once."""
    reader, known = _reader(), {}

    def read(texts: list[str]) -> tuple[list[Reading], list[Reading]]:
        new = [text for text in texts if text not in known]
        known.update(zip(new, read_gated(new, reader), strict=True))
        return [known[text] for text in texts], first_pass().read(texts)

    return read


def _f1_score(measure: str, label: str, truth: list[bool], readings: tuple[list, list], target: float | None) -> Score:
    true = {place for place, is_true in enumerate(truth) if is_true}
    ours, alone = (f1({n for n, reading in enumerate(found) if label in reading.labels}, true) for found in readings)
    baseline = f"first pass {alone:.3f}"
    return at_least(measure, ours, target, baseline) if target else Score(measure, f"{ours:.3f}", baseline)


def _marked(readings: tuple[list, list], label: str) -> tuple[list[bool], str]:
    ours, alone = ([label in reading.labels for reading in found] for found in readings)
    return ours, f"first pass {share_text(alone)}"


def public_sets(data: DataFolder) -> Iterator[Score]:
    read = _both_models()
    for data_set, gold, field, label, target in TASKS:
        rows = half(data, data_set, gold)
        measure = f"F1 of `{label}` on `{data_set}`" + " †" * ("label_source" in rows[0])
        yield _f1_score(measure, label, [row[field] for row in rows], read([row["text"] for row in rows]), target)

    marked, baseline = _marked(read([r["text"] for r in half(data, "stressors", "stress") if r["stressor"]]), "risk")
    yield share_at_least("`stressors` marked as risks", marked, 0.8, baseline)
    marked, baseline = _marked(read([row["text"] for row in half(data, "clinc150", "topics")]), "risk")
    yield share_at_most("`clinc150` requests marked as risks", marked, 0.06, baseline)


def fresh_sets(_: DataFolder) -> Iterator[Score]:
    read, rows = _both_models(), read_sentences([FRESH / "sentences.txt"])
    for label, target in (("risk", 0.85), ("leaving", None), ("private", None)):
        truth = [bool(row.labels[label]) for row in rows]
        yield _f1_score(f"F1 of `{label}` on fresh sentences †", label, truth, read([r.text for r in rows]), target)
    marked, baseline = _marked(read([row.text for row in rows if row.labels["private"]]), "private")
    yield Score("Fresh private sentences marked so †", share_text(marked), baseline)

    pairs = read_pairs([FRESH / "pairs.txt"])
    ours, alone = (
        [
            (found.relation, pair.relation)
            for found, pair in zip(model.relate([(pair.earlier, pair.later) for pair in pairs]), pairs, strict=True)
        ]
        for model in (_reader(), first_pass())
    )
    right = [[(found == "replaces") == (true == "replaces") for found, true in both] for both in (ours, alone)]
    yield share_at_least("Fresh pairs: replaces or not †", right[0], 0.9, f"first pass {share_text(right[1])}")
    exact = [share_text(found == true for found, true in both) for both in (ours, alone)]
    yield Score("Fresh pairs: the right one of five relations †", exact[0], f"first pass {exact[1]}")
