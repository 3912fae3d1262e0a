"""What a model says of a sentence or a pair, and how its scores become that. See training/LABELS.md."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from memsync_pipeline.text.reader.words import Words, is_punctuation, word_places

Floats = NDArray[np.float32]
Weights = Mapping[str, Floats]
Span = tuple[int, int]
"""`sentence[start:end]`, on whole words."""

WEIGHTS_FOLDER = Path(__file__).parent / "weights"

LABELS = (
    *("risk", "passing", "over", "leaving", "private", "forward", "hedged"),
    *("promotional", "absolute", "boilerplate", "standing", "decision"),
)
KINDS = (
    *("health", "work", "money", "deadline", "dependency", "security"),
    *("outage", "legal", "business", "personal", "product", "service"),
)
CONTENT_TYPES = (
    *("conversation", "support_ticket", "technical", "meeting_notes"),
    *("decision", "quarterly_report", "pitch_deck"),
)
RELATIONS = ("unrelated", "replaces", "resolves", "conflicts", "same")

# The columns of a sentence's scores.
FLAGS = slice(0, len(LABELS))
SEVERITY = FLAGS.stop
KIND = slice(SEVERITY + 1, SEVERITY + 1 + len(KINDS))
CONTENT_TYPE = slice(KIND.stop, KIND.stop + len(CONTENT_TYPES))
SENTENCE_COLUMNS = CONTENT_TYPE.stop

# The columns of a word's scores: as the first, the last and any word of a span.
TROUBLE, SUBJECT = slice(0, 3), slice(3, 6)
WORD_COLUMNS = 6
TROUBLE_WORDS, SUBJECT_WORDS = 8, 4
"""The longest spans, counting punctuation."""
_LONGER = np.float32(0.3)
"""Added to a trouble's score for each word: as a title, a word too many is better than a word too few."""
_ORDINARY_WORDS = 18
_FIRST_SUBJECT, _SECOND_SUBJECT = -2.0, -0.5
"""The least scores. One subject is wanted wherever there may be one; a second only where it is likely."""


class Reading(NamedTuple):
    labels: frozenset[str]
    """Those of `LABELS` that apply."""
    probabilities: dict[str, float]
    """For each of `LABELS`, calibrated on held-back rows."""
    kind: str
    """The likeliest of `KINDS`. It means something only for a risk, as does `severity`."""
    severity: float
    """From 0 to 1: a niggle is 0.1, a real problem 0.5, a grave one 0.9."""
    content_type: str
    trouble: Span | None
    """The words that name a risk's problem."""
    clarity: float
    """The probability that these are the right words, rather than any others."""
    subjects: tuple[Span, ...]
    """At most two, the likelier first."""
    may_matter: bool
    """Whether any label passes a second, lower cut-off, which is set for recall."""


class PairReading(NamedTuple):
    relation: str
    """One of `RELATIONS`; `unrelated` when the model is unsure."""
    probability: float
    probabilities: dict[str, float]


class Reader(Protocol):
    """An answer depends on its own text alone, never on the rest of the batch. Safe to share between threads."""

    identity: str
    """Changes with the weights."""

    def read(self, sentences: Sequence[str]) -> list[Reading]: ...

    def relate(self, pairs: Sequence[tuple[str, str]]) -> list[PairReading]:
        """What the later memory of each `(earlier, later)` pair does to the earlier."""

    def embed(self, sentences: Sequence[str]) -> Floats:
        """Unit vectors, by which to find the pairs that are worth relating. Each model has its own width."""


def identity_of(name: str, *weights_files: Path) -> str:
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in weights_files))
    return f"{name}-{digest.hexdigest()[:12]}"


def sigmoid(scores: Floats) -> NDArray[np.float64]:
    return 0.5 + 0.5 * np.tanh(scores.astype(np.float64) / 2)


def softmax(scores: Floats) -> NDArray[np.float64]:
    raised = np.exp(scores.astype(np.float64) - scores.max(axis=1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=1, keepdims=True))


def to_readings(words: Words, sentence_scores: Floats, word_scores: Floats, weights: Weights) -> list[Reading]:
    chances = sigmoid(sentence_scores[:, FLAGS] * weights["flag_scale"] + weights["flag_shift"]).round(3)
    content_types = sentence_scores[:, CONTENT_TYPE].argmax(axis=1)
    flags = chances >= weights["flag_cutoffs"][content_types]
    column = dict(zip(LABELS, flags.T, strict=True))  # views, so these edit `flags`
    column["risk"] |= column["leaving"]
    column["passing"] &= column["risk"]
    column["boilerplate"] &= ~column["risk"]

    troubles = _span_scores(words, word_scores[:, TROUBLE], TROUBLE_WORDS) + _LONGER * np.arange(
        TROUBLE_WORDS, dtype=np.float32
    )
    subjects = _span_scores(words, word_scores[:, SUBJECT], SUBJECT_WORDS)
    # A short sentence is cheap to read, so a slighter chance is worth it.
    cost = np.clip(np.diff(words.starts) / _ORDINARY_WORDS, 0.4, 1)
    rows = zip(
        flags.tolist(),
        chances.tolist(),
        sentence_scores[:, KIND].argmax(axis=1).tolist(),
        sigmoid(sentence_scores[:, SEVERITY] * weights["severity_scale"] + weights["severity_shift"]).round(3).tolist(),
        content_types.tolist(),
        (chances >= weights["gate_cutoffs"][content_types] * cost[:, None]).any(axis=1).tolist(),
        strict=True,
    )
    readings = []
    for number, (flag, chance, kind, severity, content_type, may_matter) in enumerate(rows):
        labels = frozenset([label for label, on in zip(LABELS, flag, strict=True) if on])
        own = slice(words.starts[number], words.starts[number + 1])
        trouble = _best_spans(troubles[own], -np.inf) if "risk" in labels else []
        clarity = softmax(troubles[own].reshape(1, -1)).max().round(3).item() if trouble else 0.0
        about = [] if "boilerplate" in labels else _best_spans(subjects[own], _FIRST_SUBJECT, _SECOND_SUBJECT)
        places = word_places(words.sentences[number], max((last + 1 for _, last in trouble + about), default=0))
        spans = [(places[first][0], places[last][1]) for first, last in trouble + about]
        readings.append(
            Reading(
                labels,
                dict(zip(LABELS, chance, strict=True)),
                KINDS[kind],
                severity,
                CONTENT_TYPES[content_type],
                spans[0] if trouble else None,
                clarity,
                tuple(spans[len(trouble) :]),
                may_matter,
            )
        )
    return readings


def _span_scores(words: Words, scores: Floats, longest: int) -> Floats:
    """At `[i, n]`, the score of words `i` to `i + n`; minus infinity if they cannot be a span."""
    count = len(words.words)
    edge = np.where(np.fromiter(map(is_punctuation, words.words), np.bool_, count), -np.inf, 0).astype(np.float32)
    sentence = np.repeat(np.arange(len(words.sentences)), np.diff(words.starts))
    spans = np.full((count, longest), -np.inf, np.float32)
    running = scores[:, 0] + edge
    for more in range(min(longest, count)):
        running = running[: count - more] + scores[more:, 2]
        whole = running + scores[more:, 1] + edge[more:]
        spans[: count - more, more] = np.where(sentence[more:] == sentence[: count - more], whole, -np.inf)
    return spans


def _best_spans(scores: Floats, *least: float) -> list[tuple[int, int]]:
    """First and last words of spans that do not overlap, each scoring above its own `least`. Overwrites `scores`."""
    found: list[tuple[int, int]] = []
    for floor in least:
        for first, last in found:
            for start in range(max(0, first - scores.shape[1] + 1), last + 1):
                scores[start, max(0, first - start) :] = -np.inf
        first, more = divmod(int(scores.argmax()), scores.shape[1])
        if scores[first, more] <= floor:
            break
        found.append((first, first + more))
    return found


def to_pair_readings(scores: Floats, weights: Weights) -> list[PairReading]:
    readings = []
    for chances in softmax(scores * weights["pair_scale"] + weights["pair_shift"]).round(3).tolist():
        best = chances.index(max(chances))
        if chances[best] < weights["pair_cutoffs"][best]:
            best = RELATIONS.index("unrelated")
        readings.append(PairReading(RELATIONS[best], chances[best], dict(zip(RELATIONS, chances, strict=True))))
    return readings
