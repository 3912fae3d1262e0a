"""Trends: false alarms where there is none, planted ones, and the real ones of `changelog`."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import chain, cycle, product
from statistics import mode

from evaluation.data import DataFolder, Row, grouped, scopes_of
from evaluation.product import cited_ids, loaded
from evaluation.scores import Score, share_at_least, share_at_most, share_text

DAYS = 180
BUNCHED_DAYS = 25
SPIKE, SPIKE_ROUNDS = 12, 6
SEED = 0
OTHER = "other"


def false_alarms(data: DataFolder) -> Iterator[Score]:
    rows, intents, draw = data.memories("clinc150"), data.intents(), random.Random(SEED)
    users = list(grouped(rows, "user_id").values())
    yield share_at_most("Snapshots with a trend on `clinc150`, whose dates are random", _have_trends(rows), 0.05)
    bunched = [row for own in users for row in _bunched(own, intents, draw)]
    yield share_at_most("The same with each user's rows in 25 single-subject days", _have_trends(bunched), 0.1)

    habit = [
        _dated(users[0][0], day) | {"id": f"habit-{day}", "text": f"Went for my morning run, {day + 3000} steps."}
        for day in range(365)
    ]
    rest = [_dated(row, draw.randrange(365)) for row in users[0]]
    yield share_at_most("The same with a topic mentioned daily for a year", _have_trends(habit + rest), 0)


def planted(data: DataFolder) -> Iterator[Score]:
    """Each user's largest intent, and then their second, triples or falls to a third, half or two thirds through."""
    intents, draw = data.intents(), random.Random(SEED)
    users = grouped(data.memories("clinc150"), "user_id").values()
    found: dict[int, list[bool]] = {}
    for rank in (0, 1):
        rows, plants = [], []
        for own, (rising, day) in zip(users, cycle(product((True, False), (DAYS // 2, 2 * DAYS // 3))), strict=False):
            intent, size = Counter(intents[row["id"]] for row in own).most_common(2)[rank]
            rows += _with_trend(own, {row["id"] for row in own if intents[row["id"]] == intent}, rising, day, draw)
            plants.append((own[0], intent, size, rising))
        with loaded(rows) as memsync:
            for row, intent, size, rising in plants:
                snapshot = memsync.snapshot(row["tenant_id"], row["user_id"])
                reported = {
                    (Counter(map(intents.get, cited_ids(snapshot, trend))).most_common(1)[0][0], _rises(trend))
                    for trend in snapshot["trends"]
                }
                found.setdefault(size, []).append((intent, rising) in reported)
    for size, outcomes in found.items():
        yield share_at_least(f"Planted trends found, in a topic of {size} memories in all", outcomes, 0.9)


def spikes(data: DataFolder) -> Iterator[Score]:
    rounds = [_spike_round(data, random.Random(SEED + number)) for number in range(SPIKE_ROUNDS)]
    found, alarms = (list(chain(*outcomes)) for outcomes in zip(*rounds, strict=True))
    yield share_at_least(f"Planted one-day spikes of {SPIKE} users found", found, 0.9)
    yield share_at_most("Snapshots of the same tenants, with no spike planted, that have a trend", alarms, 0.05)


def _spike_round(data: DataFolder, draw: random.Random) -> tuple[list[bool], list[bool]]:
    """Each tenant gets 60 users and 30 days. For three intents, a dozen memories of different users fall on one day."""
    intents = data.intents()
    calm, rows, plants = [], [], []
    for tenant, own in grouped(data.memories("clinc150"), "tenant_id").items():
        own = [_dated(row, draw.randrange(30)) | {"user_id": f"u{draw.randrange(60)}"} for row in own]
        calm += [row | {"tenant_id": f"calm-{tenant}"} for row in own]
        sizes = Counter(intents[row["id"]] for row in own if intents[row["id"]] != "oos")
        moved = {}
        for intent in draw.sample([name for name, size in sizes.items() if size >= SPIKE], 3):
            day = draw.randrange(7, 30)
            chosen = draw.sample([row for row in own if intents[row["id"]] == intent], SPIKE)
            moved |= {row["id"]: _dated(row, day) | {"user_id": f"u{n}"} for n, row in enumerate(chosen)}
            plants.append((tenant, intent, _dated({}, day)["created_at"][:10]))
        rows += [moved.get(row["id"], row) for row in own]
    with loaded(rows + calm, users=False) as memsync:
        snapshots = {tenant: memsync.snapshot(tenant) for tenant in grouped(rows + calm, "tenant_id")}
    reported = {
        (tenant, mode(map(intents.get, cited_ids(snapshot, trend))), trend["current_window"]["start"])
        for tenant, snapshot in snapshots.items()
        for trend in snapshot["trends"]
        if trend["category"] == "spike"
    }
    alarms = [bool(snapshots[tenant]["trends"]) for tenant in grouped(calm, "tenant_id")]
    return [plant in reported for plant in plants], alarms


def loans(data: DataFolder) -> Iterator[Score]:
    """The complaints arrive month by month. No label's share rises or falls, so any trend is taken to be false."""
    rows, answers = data.memories("cfpb_loans"), grouped(data.gold("cfpb_loans", "trends"), "month")
    labels = {row["id"]: [row["issue"], row["sub_product"]] for row in data.gold("cfpb_loans", "topics")}
    false, alarms, loaded_until = [], [], ""
    with loaded([], users=False) as memsync:
        for month in sorted(answers):
            memsync.load([row for row in rows if loaded_until < row["created_at"][:7] <= month])
            loaded_until, snapshot = month, memsync.snapshot(rows[0]["tenant_id"])
            reported = {
                _most_overrepresented([labels[key] for key in cited_ids(snapshot, trend)], list(labels.values()))
                for trend in snapshot["trends"]
            }
            false += [answer["label"] in reported for answer in answers[month] if answer["direction"] == "flat"]
            alarms.append(bool(snapshot["trends"]))
    yield share_at_most("`cfpb_loans`: flat labels reported as trends", false, 0.05)
    yield Score("`cfpb_loans`: monthly snapshots with any trend", share_text(alarms))


def changelog(data: DataFolder) -> Iterator[Score]:
    rows = data.memories("changelog")
    labels = {row["id"]: row["labels"] for row in data.gold("changelog", "topics")}
    gold = grouped(data.gold("changelog", "trends"), "year")
    until = {year: [row for row in rows if int(row["created_at"][:4]) <= year] for year in gold}
    found, false = [], []
    with loaded([row | {"tenant_id": str(year)} for year in gold for row in until[year]]) as memsync:
        for year, answers in gold.items():
            snapshot = memsync.snapshot(str(year))
            everything = [labels[row["id"]] for row in until[year]]
            reported = {
                (_most_overrepresented([labels[key] for key in cited_ids(snapshot, trend)], everything), _rises(trend))
                for trend in snapshot["trends"]
            }
            for answer in answers:
                if answer["direction"] in ("rising", "falling"):
                    found.append((answer["kind"], (answer["label"], answer["direction"] == "rising") in reported))
                elif answer["direction"] == "flat":
                    false.append(any(label == answer["label"] for label, _ in reported))
    for kind, name in (("subject", "a subject"), ("change_type", "a type of change")):
        outcomes = [hit for of_kind, hit in found if of_kind == kind]
        yield Score(f"`changelog`: yearly trends in {name} found", share_text(outcomes))
    yield Score("`changelog`: flat tags reported as trends", share_text(false))


def _rises(trend: Row) -> bool:
    return trend["direction"] != "falling"


def _have_trends(rows: list[Row]) -> list[bool]:
    with loaded(rows) as memsync:
        return [bool(memsync.snapshot(*scope)["trends"]) for scope in scopes_of(rows)]


def _dated(row: Row, day: int) -> Row:
    return row | {"created_at": f"{date(2025, 1, 1) + timedelta(day)}T12:00:00Z"}


def _bunched(rows: list[Row], intents: dict[str, str], draw: random.Random) -> Iterator[Row]:
    """Each intent gets random days of its own, in proportion to its size. Single rows count as one subject."""
    sizes = Counter(intents[row["id"]] for row in rows)
    subjects = {row["id"]: intents[row["id"]] if sizes[intents[row["id"]]] > 1 else OTHER for row in rows}
    days = draw.sample(range(DAYS), BUNCHED_DAYS)
    slots = sorted(subjects.values())
    owners = [slots[(2 * n + 1) * len(slots) // (2 * BUNCHED_DAYS)] for n in range(BUNCHED_DAYS)]
    for row in rows:
        own_days = [day for day, owner in zip(days, owners, strict=True) if owner == subjects[row["id"]]]
        yield _dated(row, draw.choice(own_days or days))


def _with_trend(rows: list[Row], topic: set[str], rising: bool, change: int, draw: random.Random) -> Iterator[Row]:
    """New dates, at an even pace, under which the topic's share changes threefold on the day `change`."""
    later = 1 - change / DAYS
    weight = later * (3 if rising else 1 / 3)
    topic_later = round(len(topic) * weight / (weight + 1 - later))
    late = set(draw.sample(sorted(topic), topic_later))
    late |= set(draw.sample(sorted({row["id"] for row in rows} - topic), round(len(rows) * later) - topic_later))
    for row in rows:
        yield _dated(row, draw.randrange(change, DAYS) if row["id"] in late else draw.randrange(change))


def _most_overrepresented(cited: list[list[str]], everything: list[list[str]]) -> str | None:
    usual = Counter(label for labels in everything for label in labels)
    counts = Counter(label for labels in cited for label in labels)

    def excess(label: str) -> float:
        expected = len(cited) * usual[label] / len(everything)
        return (counts[label] - expected) / math.sqrt(expected + 1)

    return max(counts, key=excess, default=None)
