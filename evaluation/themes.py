"""Parent themes: how much they cover, how they match people's categories, and whether their titles hold."""

from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from statistics import mean

from sklearn.metrics import normalized_mutual_info_score

from evaluation import baselines
from evaluation.data import DataFolder, Row, grouped
from evaluation.product import loaded
from evaluation.scores import Score, share_at_least

LARGE_SETS = ("issue_titles", "app_reviews_fr", "cfpb_products", "cfpb_loans")
BASELINES = {"BERTopic": baselines.bertopic_topics, "EVoC": baselines.evoc_topics}


def parents(data: DataFolder) -> Iterator[Score]:
    for name, field in (("clinc150", "domain"), ("cfpb_products", "product")):
        yield _against_labels(data, name, field)


def _against_labels(data: DataFolder, name: str, field: str) -> Score:
    """ "Other", like a baseline's outliers, counts as one more group. Rows without a label are not scored."""
    labels = {row["id"]: row[field] for row in data.gold(name, "topics")}
    with loaded(data.memories(name), users=False) as product:
        theme_ids = product.theme_ids()

    def score(cluster: Callable[[list[str], int], Sequence[int]] | None) -> float:
        scores = []
        for rows in grouped(data.memories(name), "tenant_id").values():
            ours = [theme_ids[row["id"]] for row in rows]
            groups = cluster([row["text"] for row in rows], len(set(ours)) - 1) if cluster else ours
            pairs = [(labels[row["id"]], group) for row, group in zip(rows, groups, strict=True) if labels[row["id"]]]
            scores.append(normalized_mutual_info_score(*zip(*pairs, strict=True)))
        return mean(scores)

    others = {title: score(cluster) for title, cluster in BASELINES.items() if find_spec(title.lower())}
    ours, baseline = score(None), ", ".join(f"{title} {value:.3f}" for title, value in others.items())
    met = ours >= max(others.values()) if others else None
    return Score(f"Themes against the {field}s of `{name}`: NMI", f"{ours:.3f}", baseline, "≥ both", met)


def coverage_and_stability(data: DataFolder) -> Iterator[Score]:
    """Each set arrives in date order: five sixths, and then 20% more."""
    held: list[bool] = []
    topics_held: list[bool] = []
    for name in LARGE_SETS:
        rows = sorted(data.memories(name), key=lambda row: row["created_at"])
        tenant, first = rows[0]["tenant_id"], len(rows) * 5 // 6
        with loaded(rows[:first], users=False) as product:
            before = product.snapshot(tenant)["themes"]
            product.load(rows[first:])
            snapshot = product.snapshot(tenant)
        after = snapshot["themes"]
        shares = [theme["memory_count"] / snapshot["memory_count"] for theme in after[:12]]
        result, met = f"{sum(shares):.0%}; largest {max(shares):.0%}", sum(shares) >= 0.75 and max(shares) <= 0.35
        yield Score(f"`{name}`: memories in the first 12 themes", result, "", "≥ 75%; ≤ 35%", met)
        held += _unchanged(before, after)
        topics_held += _unchanged(*([topic for theme in own for topic in theme["children"]] for own in (before, after)))
    yield share_at_least("Themes of those four sets whose id and title hold when 20% more arrives", held, 0.9)
    yield share_at_least("The same for their topics", topics_held, 0.9)


def _unchanged(before: list[Row], after: list[Row]) -> list[bool]:
    titles = {each["id"]: each["title"] for each in after}
    return [titles.get(each["id"]) == each["title"] for each in before]
