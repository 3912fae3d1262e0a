"""What the whole product makes of the reader's answers: risks in snapshots, and replaced facts."""

from collections.abc import Iterator

from evaluation.baselines import has_risk_keyword
from evaluation.data import DataFolder, scopes_of
from evaluation.product import cited_ids, loaded
from evaluation.scores import Score, share_at_least, share_at_most, share_text


def risks(data: DataFolder) -> Iterator[Score]:
    gold = {row["id"]: row for row in data.gold("earnings_calls", "claims")}
    rows = [row for row in data.memories("earnings_calls") if row["id"] in gold]
    with loaded(rows) as product:
        snapshots = [product.snapshot(*scope) for scope in scopes_of(rows)]

    keywords = share_text(gold[row["id"]]["risk"] for row in rows if has_risk_keyword(row["text"]))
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


def fact_updates(data: DataFolder) -> Iterator[Score]:
    """The set is small and chose no cut-off, so all of its tenants count."""
    changes = [row for row in data.gold("fact_updates", "updates") if row["answer_only_later"]]
    shares = []
    for reader in (True, False):
        with loaded(data.memories("fact_updates"), reader=reader) as product:
            later = product.replaced_by()
        shares.append(
            share_text(any(later.get(old) in row["answer_ids"] for old in row["earlier_ids"]) for row in changes)
        )
    yield Score("`fact_updates`: the new fact replaces an earlier memory", shares[0], f"first pass {shares[1]}")
