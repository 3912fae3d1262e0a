"""Public training text, with what its own labels tell us of ours. The text stays outside the repository."""

import json
import random
import re
from pathlib import Path

from memsync_pipeline.errors import InvalidInput
from training.examples import DATA, Sentence, numbered_rows, parse_sentence

_KINDS = {
    "Work": "work",
    "School": "work",
    "Financial Problem": "money",
    "Health, Fatigue, or Physical Pain": "health",
    "Family Issues": "personal",
    "Social Relationships": "personal",
}
_CONTENT = {"admiration", "amusement", "approval", "curiosity", "excitement", "joy", "love", "neutral", "surprise"}
_NOT_BUSINESS = {"promotional": 0.0, "absolute": 0.0}
_LONGEST = 220
"""Characters. Longer rows cost more than they teach."""


def _rows(data: Path, name: str) -> list[dict]:
    file = data / "train" / f"{name}.jsonl"
    if not file.is_file():
        raise InvalidInput(f"{file} is missing. docs/model-card.md describes the training data.")
    return [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line]


def _review(text: str, labels: dict) -> Sentence:
    # The labellers left some plain complaints unmarked, so a row with no opinion is not a sure negative.
    risk = 1.0 if labels["problem"] else 0.0 if labels["praise"] else 0.08
    row = Sentence(text, {"risk": risk, "private": 0.0, **_NOT_BUSINESS}, content_type="support_ticket")
    if labels["problem"]:
        row.kind, row.severity = "product", 0.1 - 0.1 * min(feature["opinion"] for feature in labels["features"])
    named = [re.search(rf"\b{re.escape(feature['feature'])}\b", text, re.I) for feature in labels["features"]]
    if named and all(named) and labels["praise"]:
        row.subjects = [match.span() for match in named]
    return row


def _stressor(text: str, labels: dict) -> Sentence:
    row = Sentence(text, {"leaving": 0.0, **_NOT_BUSINESS}, content_type="conversation")
    if labels["stressor"] and labels["agreement"] >= 0.8:
        row.labels |= {"risk": 1.0, "boilerplate": 0.0}
        row.kind, row.severity = _KINDS.get(labels["category"]), min(0.9, 0.1 + labels["severity"] / 12)
    return row


def _fragment(text: str, labels: dict) -> Sentence:
    known = {"risk": float(labels["con"]), "private": 0.0, "leaving": 0.0, **_NOT_BUSINESS}
    return Sentence(text, known, "product" if labels["con"] else None)


def _comment(text: str, labels: dict) -> Sentence:
    calm = _CONTENT.issuperset(labels["emotions"])
    return Sentence(text, {"risk": 0.0, "leaving": 0.0, **_NOT_BUSINESS} if calm else {}, content_type="conversation")


def _own_labels(file: Path, rows: list[dict]) -> dict[int, Sentence]:
    """By line number, the rows that we labelled in full, apart from their subjects."""
    found = {}
    for place, line in numbered_rows(file) if file.is_file() else ():
        labels, number, *span = line.split(" | ")
        found[int(number)] = row = parse_sentence(place, labels, "")
        row.text, row.subjects = rows[int(number) - 1]["text"], None
        row.trouble = tuple(map(int, span[0].split())) if span else None
    return found


def borrowed_sentences(data: Path) -> dict[str, list[Sentence]]:
    """By source, shuffled. Those that we labelled ourselves are under `labelled`."""
    found: dict[str, list[Sentence]] = {"labelled": []}
    sources = {"reviews": _review, "stressors": _stressor, "pros_cons": _fragment, "goemotions": _comment}
    for name, convert in sources.items():
        rows = _rows(data, name)
        own = _own_labels(DATA / "borrowed" / f"{name}.txt", rows)
        found["labelled"] += own.values()
        converted = (convert(row["text"], row["labels"]) for number, row in enumerate(rows, 1) if number not in own)
        found[name] = [row for row in converted if "risk" in row.labels and 0 < len(row.text.strip()) <= _LONGEST]
        random.Random(0).shuffle(found[name])
    return found
