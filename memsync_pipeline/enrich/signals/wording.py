"""What a sentence's words suggest, listed or not: a linear model over their static embeddings.

`weights.json` is made by `python -m tools.signal_model`. The model is linear in each word's vector, so a word is
embedded once and kept as four scores. They are whole numbers, whose sum does not depend on the order of adding.
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from memsync_pipeline.enrich.signals.sentences import Mark, Sentence

Signal = Literal["risk", "promotional"]
Features = dict[str, float]

SCALE = 1000
MAX_KEPT_WORDS = 100_000
_MAX_WORD_LETTERS = 30
_MIN_TONE = 200
_OWN_REGISTERS = ("quarterly_report", "pitch_deck", "technical")


class WordScores(NamedTuple):
    """In thousandths: how likely a word is to name trouble or to praise, and what it adds to each signal's log-odds."""

    trouble: int
    praise: int
    risk: int
    promotional: int


class Lexicon(dict[str, WordScores]):
    """The scores of any word, worked out on first use."""

    def __init__(self, scorers: Mapping[str, Any]) -> None:
        import numpy as np

        self._scorers = [scorers[name] for name in WordScores._fields]
        self._directions = [np.asarray(scorer["direction"]) for scorer in self._scorers]

    def __missing__(self, word: str) -> WordScores:
        return self._add([word])[0]

    def prepare(self, words: set[str]) -> None:
        """Embedding new words together is much faster than meeting them one by one."""
        if new := [word for word in words if word not in self]:
            self._add(new)

    def _add(self, words: Sequence[str]) -> list[WordScores]:
        import numpy as np

        from memsync_pipeline.text.embedders import embed

        vectors = embed([word[:_MAX_WORD_LETTERS] for word in words], "wordllama").astype(np.float64)
        columns = []
        for scorer, direction in zip(self._scorers, self._directions, strict=True):
            # Not a matrix product, whose rounding depends on the number of rows.
            scores = (vectors * direction).sum(axis=1) + [scorer["words"].get(word, 0) for word in words]
            if "intercept" in scorer:
                scores = 1 / (1 + np.exp(-scores - scorer["intercept"]))
            columns.append(np.rint(SCALE * scores).astype(int).tolist())
        rows = list(map(WordScores, *columns))
        if len(self) > MAX_KEPT_WORDS:
            self.clear()
        self.update((word, row) for word, row in zip(words, rows, strict=True) if len(word) <= _MAX_WORD_LETTERS)
        return rows


class Wording:
    """One sentence as the model sees it."""

    __slots__ = ("_content_type", "_features", "_lexicon", "_scores", "_sentence", "names_trouble")

    def __init__(self, sentence: Sentence, content_type: str, lexicon: Lexicon) -> None:
        self._sentence = sentence
        self._lexicon = lexicon
        self._content_type = content_type
        self._scores = [lexicon[word] for word in content_words(sentence)]
        self._features: Features | None = None
        # Most sentences have neither such a word nor a listed cue, and are read no further.
        self.names_trouble = max(self._scores).trouble >= _MIN_TONE

    @property
    def praises(self) -> bool:
        return any(word.praise >= _MIN_TONE for word in self._scores)

    @property
    def features(self) -> Features:
        if self._features is None:
            self._features = self._describe()
        return self._features

    def _describe(self) -> Features:
        sentence = self._sentence
        trouble, praise, _, _ = zip(*self._scores, strict=True)
        length = SCALE * math.sqrt(len(trouble))
        trouble_ranks, praise_ranks = sorted((0, *trouble)), sorted((0, *praise))
        return {
            "constant": 1.0,
            "question": sentence.is_question,
            "first person": sentence.first_person,
            "worst word": trouble_ranks[-1] / SCALE,
            "second worst word": trouble_ranks[-2] / SCALE,
            "bad words": sum(trouble) / length,
            "best word": praise_ranks[-1] / SCALE,
            "second best word": praise_ranks[-2] / SCALE,
            "good words": sum(praise) / length,
        }

    def telling_word(self, signal: Signal) -> Mark:
        """The word that speaks most for the signal."""
        content = content_words(self._sentence)
        place, most = 0, -math.inf
        for at, word in enumerate(self._sentence.words):
            if word in content:
                trouble, praise, risk, promotional = self._lexicon[word]
                votes = 4 * trouble + risk if signal == "risk" else 4 * praise + promotional
                if votes > most:
                    place, most = at, votes
        return Mark(place, place + 1, "any")

    def margin(self, signal: Signal, from_rules: Features) -> float:
        """Log-odds above the signal's threshold: the sentence has the signal when this is not negative."""
        weights = _weights()[signal]["registers"][register_of(self._content_type)]
        by_feature, by_list = weights["features"], weights["lists"]
        scores = map(attrgetter(signal), self._scores)
        total: float = sum(scores) / (SCALE * math.sqrt(len(self._scores)))
        for features in (self.features, from_rules):
            for name, value in features.items():
                total += by_feature[name] * value
        for tag in self._sentence.marks:
            total += by_list.get(tag, 0)
        return total


def content_words(sentence: Sentence) -> set[str]:
    """Never empty. The other words would teach the model the style of its examples."""
    return sentence.content or set(sentence.words)


def register_of(content_type: str) -> str:
    return content_type if content_type in _OWN_REGISTERS else "everyday"


def sureness(margin: float) -> float:
    """From 0 at the threshold towards 1."""
    return math.tanh(margin / 3)


@cache
def _weights() -> dict[str, Any]:
    weights: dict[str, Any] = json.loads((files(__package__) / "weights.json").read_text(encoding="utf-8"))
    return weights


@cache
def shipped_lexicon() -> Lexicon:
    return Lexicon(_weights())
