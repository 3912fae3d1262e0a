"""Choose the words of a memory that are compared with its user's other memories, and give them a vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memsync_pipeline.enrich.signals.sentences import SHORT_MEMORY, Sentence
from memsync_pipeline.model.analysis import Analysis
from memsync_pipeline.model.evidence import MemoryText, Passage
from memsync_pipeline.text.cleaning import plain
from memsync_pipeline.text.embedders import word_weights
from memsync_pipeline.text.figures import DATE, has_figure
from memsync_pipeline.text.reader import Reader

DOCUMENTS = ("quarterly_report", "pitch_deck")
GIST_WORDS = 12
"""A passage's vector is of this many of its words, which find the same neighbours at half the cost."""
_MAY_STAND = 0.3
_MAY_FIX, _MAY_CHANGE = 0.1, 0.04
"""From these probabilities on a memory is compared with its neighbours. They are low, as the pair's reading decides."""


class Chosen(NamedTuple):
    """A passage that has no vector yet."""

    role: str
    is_fix: bool
    text: str
    named: str
    """The words that name its trouble, if any."""


def choose_passage(
    memory: MemoryText, content_type: str, sentences: Sequence[Sentence], risk: Sentence | None, found: Analysis
) -> Chosen | None:
    """Notes its place in `found`."""
    read = [sentence for sentence in sentences if sentence.is_read_closely]
    telling = risk or max(read, key=lambda s: s.chance("standing", "decision", "over"), default=None)
    if telling is None:
        return None
    is_whole = telling.key_point is None and len(memory.text) <= SHORT_MEMORY
    if "risk" in found:
        is_fix = "resolves" in found and is_whole
    else:
        is_fix = "resolves" in found or (is_whole and telling.chance("over") >= _MAY_FIX)
    is_fact = telling.chance("standing", "decision") >= _MAY_STAND
    # A short note of an event ("Sold the car") may end a fact without being one.
    is_remark = is_whole and (has_figure(telling.text) or telling.chance("standing", "decision") >= _MAY_CHANGE)
    if not (risk or is_fix or is_fact or is_remark):
        return None
    if is_whole:
        text = plain(memory.text)
    else:
        text = " ".join(telling.text.split())
        if telling.key_point is None:
            found["passage"] = {"span": telling.span}
    if risk:
        return Chosen("risk", is_fix, text, f"{found['risk']['subject']} {found['risk']['trouble']}")
    role = "reported" if content_type in DOCUMENTS else "fact" if is_fact or DATE.search(text) else "remark"
    return Chosen(role, is_fix, text, "")


def with_vectors(chosen: Sequence[Chosen], reader: Reader) -> dict[Chosen, Passage]:
    if not chosen:
        return {}
    vocabulary = list({word for passage in chosen for word in passage.text.lower().split()})
    weights = dict(zip(vocabulary, word_weights([word.strip(".,;:!?") for word in vocabulary]).tolist(), strict=True))
    vectors = reader.embed([_gist(passage, weights) for passage in chosen])
    scaled = np.rint(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)).astype(np.int8)
    return {
        passage: Passage(passage.role, passage.is_fix, passage.text, vector.tobytes())
        for passage, vector in zip(chosen, scaled, strict=True)
    }


def _gist(passage: Chosen, weights: dict[str, float]) -> str:
    """The words that say most, in their order. Two reports of one problem differ in all but those that name it."""
    words, named = passage.text.lower().split(), passage.named.lower().split()
    ranked = sorted(range(len(words)), key=lambda n: (words[n].strip(".,;:!?") not in named, -weights[words[n]]))
    return " ".join(words[place] for place in sorted(ranked[:GIST_WORDS]))
