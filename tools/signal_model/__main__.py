"""Train the signal model, print its cross-validated scores and write its weights: python -m tools.signal_model"""

import json
import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from memsync_pipeline.enrich import signals
from memsync_pipeline.enrich.signals.claims import apply_praise_rules
from memsync_pipeline.enrich.signals.risks import apply_risk_rules
from memsync_pipeline.enrich.signals.sentences import Sentence
from memsync_pipeline.enrich.signals.wording import (
    Features,
    Lexicon,
    Signal,
    Wording,
    content_words,
    register_of,
)
from memsync_pipeline.text.embedders import embed

HERE = Path(__file__).parent
WEIGHTS = Path(signals.__file__).parent / "weights.json"

PRIORS = {
    "risk": {"quarterly_report": 0.15, "pitch_deck": 0.07, "technical": 0.07, "everyday": 0.12},
    "promotional": {"quarterly_report": 0.1, "pitch_deck": 0.12, "technical": 0.01, "everyday": 0.01},
}
"""The share of real sentences assumed to have each signal. The examples hold far more."""

# All weights share one penalty, so the larger a group's scale, the more freely its weights move.
RULE_SCALE = 2.0
LIST_SCALE = 0.2
REGISTER_SCALE = 0.6
EMBEDDING_SCALE = 1.3
WORD_SCALE = 1.5
TONE_WORD_SCALE = 0.5
FREEDOM = 0.3
FOLDS = 5


class Example(NamedTuple):
    sentence: Sentence
    content_type: str
    label: str
    fold: int


def labelled_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line with the last `[label]` above it."""
    label = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            yield label, line


def read_examples() -> list[Example]:
    return [
        Example(Sentence(line, 0), path.stem, label, number % FOLDS)
        for path in sorted((HERE / "sentences").glob("*.txt"))
        for number, (label, line) in enumerate(labelled_lines(path))
    ]


def lengthened(examples: Sequence[Example]) -> Iterator[Example]:
    """Each example among neutral clauses of its own fold, or the model would take length itself for a sign."""
    chance = random.Random(0)
    padding: dict[tuple[str, int], list[str]] = {}
    for sentence, content_type, label, fold in examples:
        if label == "neither" and not sentence.is_question:
            padding.setdefault((content_type, fold), []).append(sentence.text)
    for example in examples:
        for extra in () if example.sentence.is_question else (1, 2):
            clauses = [example.sentence.text, *chance.sample(padding[example.content_type, example.fold], extra)]
            chance.shuffle(clauses)
            yield example._replace(sentence=Sentence(", and ".join(clause.rstrip(".") for clause in clauses), 0))


def classifier(freedom: float) -> LogisticRegression:
    return LogisticRegression(C=freedom, tol=1e-6, max_iter=2000)


def word_scorer(direction: NDArray[Any], vocabulary: Sequence[str], own: NDArray[Any]) -> dict[str, Any]:
    words = {word: round(weight, 2) for word, weight in zip(vocabulary, own.tolist(), strict=True)}
    return {
        "direction": direction.round(3).tolist(),
        "words": {word: weight for word, weight in words.items() if abs(weight) >= 0.05},
    }


def train_tone(tone: str, tones: dict[str, str], vocabulary: Sequence[str]) -> dict[str, Any]:
    """Tell the words listed under `tone` from the other words of the examples."""
    vectors = embed(vocabulary).astype(np.float64)
    inputs = sparse.hstack([vectors, TONE_WORD_SCALE * sparse.eye(len(vocabulary))], format="csr")
    model = classifier(20).fit(inputs, [tones.get(word) == tone for word in vocabulary])
    direction, own = np.split(model.coef_[0], [vectors.shape[1]])
    return word_scorer(direction, vocabulary, TONE_WORD_SCALE * own) | {"intercept": round(model.intercept_[0], 3)}


def features_of(signal: Signal, example: Example, lexicon: Lexicon) -> dict[tuple[str, str, str], float]:
    """By register, group and name. Each feature has a weight for all registers and a correction for each."""
    sentence, content_type = example.sentence, example.content_type
    wording = Wording(sentence, content_type, lexicon)
    if signal == "risk":
        from_rules = apply_risk_rules(sentence, content_type, wording).features
    else:
        from_rules = apply_praise_rules(sentence, content_type).features
    groups: dict[str, Features] = {
        "features": wording.features | from_rules,
        "lists": dict.fromkeys(sentence.marks, 1.0),
    }
    return {
        (register, group, name): float(value)
        for register in ("all", register_of(content_type))
        for group, features in groups.items()
        for name, value in features.items()
    }


def scale_of(register: str, group: str, name: str) -> float:
    scale = LIST_SCALE if group == "lists" else RULE_SCALE if name.startswith(("rule", "open", "constant")) else 1
    return scale if register == "all" else REGISTER_SCALE * scale


def f1(found: NDArray[Any], true: NDArray[Any], weights: NDArray[Any]) -> float:
    return float(2 * weights[found & true].sum() / (weights[found].sum() + weights[true].sum()))


def train_signal(signal: Signal, examples: Sequence[Example], lexicon: Lexicon) -> dict[str, Any]:
    by_word, by_feature = DictVectorizer(), DictVectorizer()
    distinct = [content_words(example.sentence) for example in examples]
    words = by_word.fit_transform([dict.fromkeys(own, 1 / math.sqrt(len(own))) for own in distinct])
    rows = [features_of(signal, example, lexicon) for example in examples]
    features = by_feature.fit_transform([{"/".join(key): value for key, value in row.items()} for row in rows])
    names = [name.split("/") for name in by_feature.feature_names_]
    scales = np.array([scale_of(*name) for name in names])
    pooled = words @ embed(by_word.feature_names_).astype(np.float64)
    inputs = sparse.hstack([EMBEDDING_SCALE * pooled, WORD_SCALE * words, features.multiply(scales)], format="csr")
    true = np.array([example.label == signal for example in examples])

    offsets = choose_offsets(signal, examples, inputs, true)
    model = classifier(FREEDOM).fit(inputs, true)
    direction, own, by_name = np.split(model.coef_[0], np.cumsum([pooled.shape[1], words.shape[1]]))
    merged: dict[str, dict[str, Features]] = {}
    for register, offset in offsets.items():
        groups = merged[register] = {"features": {"constant": model.intercept_[0] + offset}, "lists": {}}
        for (applies_to, group, name), weight in zip(names, scales * by_name, strict=True):
            if applies_to in ("all", register):
                groups[group][name] = round(groups[group].get(name, 0) + weight, 3)
    return word_scorer(EMBEDDING_SCALE * direction, by_word.feature_names_, WORD_SCALE * own) | {"registers": merged}


def choose_offsets(signal: Signal, examples: Sequence[Example], inputs: Any, true: NDArray[Any]) -> dict[str, float]:
    """What to add to the log-odds in each register, so that 0 is the threshold with the best F1 under the priors."""
    registers = np.array([register_of(example.content_type) for example in examples])
    folds = PredefinedSplit([example.fold for example in examples])
    held_out = cross_val_predict(classifier(FREEDOM), inputs, true, cv=folds, method="decision_function")
    weights = np.ones(len(true))
    shifts = {}
    for register, prior in PRIORS[signal].items():
        own = registers == register
        ratio = prior / (1 - prior) * (own & ~true).sum() / max((own & true).sum(), 1)
        weights[own & true] = ratio
        shifts[register] = math.log(ratio)
        held_out[own] += shifts[register]
    # F1 is flat and noisy near its peak, so take the middle of the thresholds that come close to it.
    thresholds = np.arange(-3, 1, 0.05)
    scores = np.array([f1(held_out >= threshold, true, weights) for threshold in thresholds])
    threshold = float(thresholds[scores >= scores.max() - 0.02].mean())
    for register in shifts:
        if true[own := registers == register].any():
            score = f1(held_out[own] >= threshold, true[own], weights[own])
            print(f"{signal}, {register}: F1 {score:.2f} on {own.sum()} sentences, threshold {threshold:.2f}")
    return {register: shift - threshold for register, shift in shifts.items()}


def train() -> dict[str, Any]:
    examples = read_examples()
    tones = {word: tone for tone, line in labelled_lines(HERE / "words.txt") for word in line.split()}
    vocabulary = sorted({word for example in examples for word in example.sentence.words}.union(tones))
    weights = {tone: train_tone(tone, tones, vocabulary) for tone in ("trouble", "praise")}
    untrained = {"direction": 0, "words": {}}
    lexicon = Lexicon(weights | {"risk": untrained, "promotional": untrained})
    lexicon.prepare(vocabulary)
    examples += list(lengthened(examples))
    for signal in ("risk", "promotional"):
        weights[signal] = train_signal(signal, examples, lexicon)
    return weights


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(train(), sort_keys=True) + "\n", encoding="utf-8")
