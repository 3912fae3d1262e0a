"""Signals and risks, against model-labelled rows."""

from collections.abc import Iterator

from evaluation.baselines import has_keyword
from evaluation.data import DataFolder, scopes_of
from evaluation.product import cited_ids, loaded
from evaluation.scores import Score, at_least, f1, share_at_least, share_at_most, share_text

TARGETS = {"risk": 0.68, "forward_looking": 0.70, "promotional": 0.55}


def signals(data: DataFolder) -> Iterator[Score]:
    for data_set in ("earnings_calls", "pitches", "locomo"):
        rows, gold = data.memories(data_set), data.gold(data_set, "claims")
        texts = {row["id"]: row["text"] for row in rows}
        with loaded(rows) as product:
            inferred = product.signals()
        for signal in (signal for signal in TARGETS if signal in gold[0]):
            true = {row["id"] for row in gold if row[signal]}
            score = f1({row["id"] for row in gold if signal in inferred[row["id"]]}, true)
            keywords = f1({row["id"] for row in gold if has_keyword(signal, texts[row["id"]])}, true)
            measure, baseline = f"F1 of `{signal}` on `{data_set}` †", f"keywords {keywords:.3f}"
            if data_set == "earnings_calls":
                yield at_least(measure, score, TARGETS[signal], baseline)
            else:
                yield Score(measure, f"{score:.3f}", baseline)


def risks(data: DataFolder) -> Iterator[Score]:
    gold = {row["id"]: row for row in data.gold("earnings_calls", "claims")}
    rows = [row for row in data.memories("earnings_calls") if row["id"] in gold]
    with loaded(rows) as product:
        snapshots = [product.snapshot(*scope) for scope in scopes_of(rows)]

    keywords = share_text(gold[row["id"]]["risk"] for row in rows if has_keyword("risk", row["text"]))
    for scope in ("tenant", "user"):
        right = [
            gold[source_id]["risk"]
            for snapshot in snapshots
            if snapshot["scope"] == scope
            for risk in snapshot["risks"][:5]
            for source_id in cited_ids(snapshot, risk)
        ]
        measure = f"`earnings_calls`: memories cited by a {scope}'s first five risks that are risks †"
        yield share_at_least(measure, right, 0.8, f"keywords {keywords}")

    boilerplate = [
        gold[memory["source_id"]]["boilerplate"] for snapshot in snapshots for memory in snapshot["memories"]
    ]
    baseline = f"all rows {share_text(row['boilerplate'] for row in gold.values())}"
    yield share_at_most("`earnings_calls`: cited memories that are boilerplate †", boilerplate, 0.02, baseline)
