"""Split a text into sentences and words, and mark the phrases of the phrasebook in them."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from memsync_pipeline.enrich.signals.phrasebook import phrase_tree
from memsync_pipeline.enrich.signals.words import FUNCTION_WORDS, gaps_and_words, split_words

MAX_SENTENCE_CHARACTERS = 700
"""Rules compare the marks of a sentence in pairs, so only a bound on its length keeps the time linear."""

_MIN_QUOTE_WORDS = 5
_MAX_QUOTE_WORDS = 32
# A pattern that starts with one set of characters is searched for much faster than one that starts with a choice.
_SENTENCE_END = re.compile(
    r"[.!?\n](?:(?<=\n)|(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs|\.g|\.e)\.)(?<!\b(?:Mrs|Inc)\.)[\"”')]?\s)"
)
_PUNCTUATION = frozenset(",;:—–-")
_JOINERS = _PUNCTUATION | {"and", "but", "so", "however", "although", "though", "while", "which", "because", "whereas"}
FIRST_PERSON = frozenset(["i", "we", "our", "my", "us", "me", "ours"])


class Mark(NamedTuple):
    """A phrase, from its first word up to but not including `end`."""

    start: int
    end: int
    label: str


class Sentence:
    """Lower-case `words` (commas and the like among them), their `content` words, and `marks`: phrases, by list."""

    __slots__ = ("_offset", "content", "first_person", "is_question", "marks", "text", "words")

    def __init__(self, text: str, offset: int) -> None:
        self.text = text
        self._offset = offset
        self.words = words = split_words(text)
        self.marks = _find_phrases(words)
        distinct = set(words)
        self.content = distinct - FUNCTION_WORDS
        self.first_person = not FIRST_PERSON.isdisjoint(distinct)
        self.is_question = "asking" in self.marks or ("?" in text and text.rstrip("\"”') \n").endswith("?"))

    def all(self, tag: str) -> Sequence[Mark]:
        return self.marks.get(tag, ())

    def count(self, tag: str) -> int:
        return len(self.marks.get(tag, ()))

    def labelled(self, tag: str, label: str) -> list[Mark]:
        return [mark for mark in self.marks[tag] if mark.label == label] if tag in self.marks else []

    def before(self, tag: str, mark: Mark, within: int) -> Mark | None:
        """The nearest `tag` phrase that ends fewer than `within` words before `mark`, in the same clause."""
        if tag in self.marks:
            for other in reversed(self.marks[tag]):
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
        if start == end:
            return True
        for turn in (*self.marks.get("turn", ()), *self.marks.get("pause", ())):
            if start <= turn.start < end:
                return False
        return _PUNCTUATION.isdisjoint(self.words[start:end])

    def text_before(self, mark: Mark) -> str:
        return self.text[: sum(map(len, gaps_and_words(self.text)[: 2 * mark.start + 1]))]

    def locate(self, mark: Mark) -> tuple[list[int], list[int]]:
        """The character spans, in the whole text, of the clause around `mark` and of `mark` itself."""
        pieces = gaps_and_words(self.text)
        edges = list(accumulate(map(len, pieces), initial=self._offset))
        start, end = self._clause(mark)
        clause_end = edges[2 * end]
        # A closing per cent sign, bracket or quotation mark is not a word, but belongs to the clause.
        trailing = pieces[2 * end]
        clause_end += len(trailing) - len(trailing.lstrip('%)"”'))
        return [edges[2 * start + 1], clause_end], [edges[2 * mark.start + 1], edges[2 * mark.end]]

    def _clause(self, mark: Mark) -> tuple[int, int]:
        """The words to quote: cut at the firmest breaks that leave a readable length."""
        words = self.words
        start, end = 0, len(words)
        if end <= _MAX_QUOTE_WORDS and "turn" not in self.marks and ";" not in words:
            return self._without_joiners(start, end, mark)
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
        return self._without_joiners(start, end, mark)

    def _without_joiners(self, start: int, end: int, mark: Mark) -> tuple[int, int]:
        words = self.words
        while start < mark.start and words[start] in _JOINERS:
            start += 1
        while end > mark.end and words[end - 1] in _JOINERS:
            end -= 1
        return start, end


def read_sentences(text: str) -> list[Sentence]:
    sentences = []
    start = 0
    while start < len(text):
        found = _SENTENCE_END.search(text, start)
        end = found.end() if found else len(text)
        while start < end:
            cut = end if end - start <= MAX_SENTENCE_CHARACTERS else _cut(text, start + MAX_SENTENCE_CHARACTERS)
            sentence = Sentence(text[start:cut], start)
            if sentence.words:
                sentences.append(sentence)
            start = cut
    return sentences


def _cut(text: str, limit: int) -> int:
    return text.rfind(" ", limit - 50, limit) + 1 or limit


def _find_phrases(words: list[str]) -> dict[str, list[Mark]]:
    tree = phrase_tree()
    marks: dict[str, list[Mark]] = {}
    new = tuple.__new__  # twice as fast as Mark(), in the hottest loop
    padded = [*words, ""]
    taken = 0
    for start, word in enumerate(words):
        if word not in tree:
            continue
        node, at, longest = tree[word], start + 1, None
        while True:
            if node.setting_tags:
                for tag, label in node.setting_tags:
                    marks.setdefault(tag, []).append(new(Mark, (start, at, label)))
            if node.tags:
                longest, end = node, at
            if padded[at] not in node.following:
                break
            node = node.following[padded[at]]
            at += 1
        if longest is not None and start >= taken:
            for tag, label in longest.tags:
                marks.setdefault(tag, []).append(new(Mark, (start, end, label)))
            taken = end
    return marks
