"""Group a few memories by the words that divide them.

Among a few dozen memories, neighbourhoods are too small to span a subject, and break it into pieces. And the embedders
do not know that in Chinese "travel" says more than "likes"; but only the first divides the memories cleanly.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from memsync_pipeline.enrich.topics.features import Indices
from memsync_pipeline.enrich.topics.grouping import labels_of, members
from memsync_pipeline.text.embedders import embed, word_weights
from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.subjects import vocabulary
from memsync_pipeline.text.tokens import singular, words

MIN_MEMORIES = 3
MIN_WEIGHT = 11
"""Of an English word, by `word_weights`."""
MAX_STRAYS = 0.15
"""The share of a keyword's memories that may be under another keyword."""
MOST = 0.6
PLAINLY = 0.3
_SOUNDS = re.compile("[\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u309f\uac00-\ud7a3]|^[\u30a1-\u30ff]$")
"""Unspaced scripts in which one or two characters are a sound or an ending, and no word."""


def by_keywords(texts: Sequence[str], language: str, groups: list[Indices]) -> list[Indices]:
    """`groups` with those joined, or in another language redrawn, that one word runs through."""
    holders = _holders(texts, language)
    labels = labels_of(groups)
    free = set(range(len(texts)))
    for word in sorted(holders, key=lambda word: (-len(holders[word]), -len(word), word)):
        rows = holders[word]
        if len(rows & free) < max(MIN_MEMORIES, (1 - MAX_STRAYS) * len(rows)):
            continue
        # A word that is everywhere may be the one subject, or only a habit of the writer's.
        if len(rows) > 0.8 * len(texts) and len(texts) > (12 if language == "en" else 5):
            continue
        whole = [set(group.tolist()) for group in groups if len(rows.intersection(group)) >= MOST * len(group)]
        taken = free & (set[int]().union(*whole) if language == "en" else rows)
        if len(taken & rows) >= MOST * len(rows):
            labels[sorted(taken)] = labels.max() + 1
            free -= taken
    return members(labels)


def _holders(texts: Sequence[str], language: str) -> dict[str, set[int]]:
    found = [set(words(text)) - function_words(language) for text in texts]
    every = sorted(set[str]().union(*found))
    weights = dict(zip(every, word_weights(every).tolist(), strict=True))
    holders = defaultdict(set)
    for row, own in enumerate(found):
        for word in own:
            if weights[word] >= MIN_WEIGHT if language == "en" else not _SOUNDS.search(word):
                holders[singular(word) if language == "en" else word[:5]].add(row)
    if language == "en":
        # The general subject that a memory is plainly about counts as one of its words.
        for row, similarity in enumerate(embed(texts) @ vocabulary().vectors.T):
            if similarity.max() >= PLAINLY:
                holders[f"{similarity.argmax()} "].add(row)
    return holders
