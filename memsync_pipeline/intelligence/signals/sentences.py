"""Split a text into sentences and words, and mark the phrases of the phrasebook in them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from memsync_pipeline.intelligence.signals.phrasebook import phrase_tree

MAX_SENTENCE_CHARACTERS = 700
"""Rules compare the marks of a sentence in pairs, so only a bound on its length keeps the time linear."""

_MIN_QUOTE_WORDS = 5
_MAX_QUOTE_WORDS = 32
_SENTENCE_END = re.compile(r"[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs|\.g|\.e)\.)(?<!\b(?:Mrs|Inc)\.)[\"”')]?\s|\n")
_WORD = re.compile(r"([^\W\d_]+|\d+(?:[.,]\d+)*|(?<=\w)'(?:s|t|re|ve|ll|d|m)\b|[,;:$—–]|(?<= )-(?= ))")
_PUNCTUATION = frozenset(",;:—–-")
_JOINERS = _PUNCTUATION | {"and", "but", "so", "however", "although", "though", "while", "which", "because", "whereas"}
FIRST_PERSON = frozenset(["i", "we", "our", "my", "us", "me", "ours"])


class Mark(NamedTuple):
    """A phrase, from its first word up to but not including `end`."""

    start: int
    end: int
    label: str


class Sentence:
    """Lower-case `words` (commas and the like among them) and `marks`, the phrases found, by list."""

    __slots__ = ("_offset", "_pieces", "first_person", "is_question", "marks", "text", "words")

    def __init__(self, text: str, offset: int) -> None:
        self.text = text
        self._offset = offset
        # İ is the one letter whose lower case is longer, which would shift the offsets.
        self._pieces = _WORD.split(text.replace("İ", "I").replace("’", "'").lower())
        self.words = [_number(word) if word[0].isdigit() else word for word in self._pieces[1::2]]
        self.marks = _find_phrases(self.words)
        self.first_person = not FIRST_PERSON.isdisjoint(self.words)
        self.is_question = text.rstrip("\"”') \n").endswith("?") or "asking" in self.marks

    def all(self, tag: str) -> Sequence[Mark]:
        return self.marks.get(tag, ())

    def count(self, tag: str) -> int:
        return len(self.marks.get(tag, ()))

    def labelled(self, tag: str, label: str) -> list[Mark]:
        return [mark for mark in self.all(tag) if mark.label == label]

    def before(self, tag: str, mark: Mark, within: int) -> Mark | None:
        """The nearest `tag` phrase that ends fewer than `within` words before `mark`, in the same clause."""
        for other in reversed(self.marks.get(tag, ())):
            if 0 <= mark.start - other.end < within and self._joined(other.end, mark.start):
                return other
        return None

    def after(self, tag: str, mark: Mark, within: int) -> Mark | None:
        for other in self.marks.get(tag, ()):
            if 0 <= other.start - mark.end < within and self._joined(mark.end, other.start):
                return other
        return None

    def near(self, tag: str, mark: Mark, within: int) -> Mark | None:
        return self.before(tag, mark, within) or self.after(tag, mark, within)

    def negated(self, mark: Mark, within: int = 4) -> bool:
        negation = self.before("negation", mark, within)
        return negation is not None and "and" not in self.words[negation.end : mark.start]

    def _joined(self, start: int, end: int) -> bool:
        return _PUNCTUATION.isdisjoint(self.words[start:end]) and not any(
            start <= turn.start < end for tag in ("turn", "pause") for turn in self.all(tag)
        )

    def text_before(self, mark: Mark) -> str:
        return self.text[: sum(map(len, self._pieces[: 2 * mark.start + 1]))]

    def locate(self, mark: Mark) -> tuple[list[int], list[int]]:
        """The character spans, in the whole text, of the clause around `mark` and of `mark` itself."""
        edges = list(accumulate(map(len, self._pieces), initial=self._offset))
        start, end = self._clause(mark)
        clause_end = edges[2 * end]
        # A closing per cent sign, bracket or quotation mark is not a word, but belongs to the clause.
        trailing = self._pieces[2 * end]
        clause_end += len(trailing) - len(trailing.lstrip('%)"”'))
        return [edges[2 * start + 1], clause_end], [edges[2 * mark.start + 1], edges[2 * mark.end]]

    def _clause(self, mark: Mark) -> tuple[int, int]:
        """The words to quote: cut at the firmest breaks that leave a readable length."""
        words = self.words
        start, end = 0, len(words)
        firm = [turn.start for turn in self.all("turn")] + [at for at, word in enumerate(words) if word == ";"]
        commas = [at for at, word in enumerate(words) if word in _PUNCTUATION]
        joins = [at for at, word in enumerate(words) if word in _JOINERS]
        for breaks, least in ((firm, 3), (commas, 2 * _MIN_QUOTE_WORDS), (joins, 2 * _MIN_QUOTE_WORDS)):
            start = max((at for at in breaks if start < at <= min(mark.start, end - least)), default=start)
            end = min((at for at in breaks if max(mark.end, start + least) <= at < end), default=end)
            if end - start <= _MAX_QUOTE_WORDS:
                break
        else:
            start = max(start, mark.start - _MAX_QUOTE_WORDS // 2)
            end = min(end, mark.end + _MAX_QUOTE_WORDS // 2)
        while start < mark.start and words[start] in _JOINERS:
            start += 1
        while end > mark.end and words[end - 1] in _JOINERS:
            end -= 1
        return start, end


def read_sentences(text: str) -> list[Sentence]:
    sentences = (Sentence(text[start:end], start) for start, end in _sentence_spans(text))
    return [sentence for sentence in sentences if sentence.words]


def _sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        while end - start > MAX_SENTENCE_CHARACTERS:
            limit = start + MAX_SENTENCE_CHARACTERS
            cut = text.rfind(" ", limit - 50, limit) + 1 or limit
            yield start, cut
            start = cut
        if end > start:
            yield start, end
        start = end


def _number(word: str) -> str:
    return "#year" if len(word) == 4 and word.startswith(("19", "20")) and word.isdigit() else "#"


def _find_phrases(words: list[str]) -> dict[str, list[Mark]]:
    tree = phrase_tree()
    marks: dict[str, list[Mark]] = {}
    new_mark = partial(tuple.__new__, Mark)  # twice as fast as Mark(), in the hottest loop
    length = len(words)
    taken = 0
    for start, node in enumerate(map(tree.get, words)):
        if node is None:
            continue
        longest, end, at = node, start + 1, start
        while node:
            at += 1
            for tag, label in node.setting_tags:
                marks.setdefault(tag, []).append(new_mark((start, at, label)))
            if node.tags:
                longest, end = node, at
            node = node.following.get(words[at]) if at < length else None
        if start >= taken:
            for tag, label in longest.tags:
                marks.setdefault(tag, []).append(new_mark((start, end, label)))
                taken = end
    return marks
