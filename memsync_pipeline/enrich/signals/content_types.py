"""Guess what sort of document a memory comes from."""

from collections.abc import Sequence

from memsync_pipeline.enrich.signals.sentences import Sentence

DEFAULT_TYPE = "conversation"

_CUE_WEIGHTS = (("sure_type", 2.5), ("type", 1.0))
_MIN_SCORE = 2
_WORDS_PER_CUE = 60


def guess_content_type(sentences: Sequence[Sentence], word_count: int) -> str:
    cues = {}
    for sentence in sentences:
        for tag, weight in _CUE_WEIGHTS:
            for mark in sentence.marks.get(tag, ()):
                cues[mark.label, sentence.words[mark.start]] = weight
    if sum(cues.values()) < _MIN_SCORE:
        return DEFAULT_TYPE
    scores: dict[str, float] = {}
    for (content_type, _), weight in cues.items():
        scores[content_type] = scores.get(content_type, 0) + weight
    best = max(scores, key=scores.__getitem__)
    # A long text meets a few cues of any type by chance.
    return best if scores[best] >= min(max(_MIN_SCORE, word_count / _WORDS_PER_CUE), 6) else DEFAULT_TYPE
