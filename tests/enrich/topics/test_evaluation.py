import json
import random

import pytest

from evaluation.__main__ import main
from evaluation.scores import f1, share_at_least, share_at_most
from evaluation.trends import _with_trend

REQUESTS = {
    "weather": "will it rain or snow in the weather forecast for {}",
    "balance": "show my bank account balance and savings for {}",
    "recipe": "find a pasta recipe to cook for dinner on {}",
}
DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday", "today", "tomorrow", "easter"]


def write_clinc(folder, label):
    rows = [(intent, text.format(day)) for intent, text in REQUESTS.items() for day in DAYS]
    files = {
        "memories": [{"id": text, "tenant_id": "t", "user_id": "u", "text": text} for _, text in rows],
        "gold_topics": [{"id": text, "intent": label(n, intent)} for n, (intent, text) in enumerate(rows)],
    }
    (folder / "clinc150").mkdir()
    for name, lines in files.items():
        (folder / "clinc150" / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("label", "ending"),
    [(lambda n, intent: intent, "| 1.000 | ≥ 0.79 | yes |"), (lambda n, intent: str(n % 3), "| ≥ 0.79 | **no** |")],
    ids=["true labels", "wrong labels"],
)
def test_the_score_follows_the_gold_labels(home, tmp_path, capsys, label, ending):
    write_clinc(tmp_path, label)
    assert main([str(tmp_path), "--only", "topics"]) == 0
    assert capsys.readouterr().out.strip().endswith(ending)


def test_a_missing_data_set_is_named_and_fails_the_run(tmp_path, capsys):
    assert main([str(tmp_path), "--only", "search"]) == 1
    assert "peps" in capsys.readouterr().err


def test_showing_nothing_meets_no_target():
    assert not share_at_least("precision", [], 0.8).met
    assert not share_at_most("boilerplate", [], 0.02).met
    assert f1(set(), {"a"}) == 0


@pytest.mark.parametrize(("rising", "counts"), [(True, (10, 30)), (False, (30, 10))])
def test_a_planted_trend_is_threefold_at_an_even_pace(rising, counts):
    rows = [{"id": str(n)} for n in range(200)]
    planted = list(_with_trend(rows, {str(n) for n in range(40)}, rising, 90, random.Random(0)))
    late = [row["created_at"] >= "2025-04-01" for row in planted]
    assert (sum(late), late[:40].count(False), late[:40].count(True)) == (100, *counts)
