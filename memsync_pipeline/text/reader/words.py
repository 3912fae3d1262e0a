"""Sentences as words. Both models score whole words, so a span never cuts one."""

import re
from collections.abc import Sequence
from itertools import accumulate, chain, islice
from typing import NamedTuple

MAX_WORDS = 100
"""Read from each sentence, counting punctuation. This bounds its cost."""
MAX_PAIR_WORDS = 60
_MAX_CHARACTERS = 2000

# A word keeps its inner marks (can't, 1,200.50, sign-in), a currency sign before it and a per cent sign after it.
_WORD = re.compile(r"[$€£]?\w+(?:(?:['’./-]|(?<=\d)[,:](?=\d))\w+)*%?|[^\w\s\ud800-\udfff]")


class Words(NamedTuple):
    """The words of several sentences, end to end."""

    sentences: Sequence[str]
    words: list[str]
    """In lower case."""
    starts: list[int]
    """Sentence `n` has `words[starts[n]:starts[n + 1]]`. One without any word is given a full stop."""

    def of(self, sentence: int) -> list[str]:
        return self.words[self.starts[sentence] : self.starts[sentence + 1]]


def split_words(sentences: Sequence[str], most: int = MAX_WORDS) -> Words:
    found = [_WORD.findall(sentence, 0, _MAX_CHARACTERS)[:most] or ["."] for sentence in sentences]
    words = " ".join(chain.from_iterable(found)).lower().replace("’", "'").split(" ") if found else []
    return Words(sentences, words, [0, *accumulate(map(len, found))])


def word_places(sentence: str, most: int = MAX_WORDS) -> list[tuple[int, int]]:
    """Where each of the first words starts and ends."""
    return [word.span() for word in islice(_WORD.finditer(sentence, 0, _MAX_CHARACTERS), most)]


def is_punctuation(word: str) -> bool:
    return len(word) == 1 and not word.isalnum()
