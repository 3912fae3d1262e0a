"""The phrases of a group of memories that could be its title."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memsync_pipeline.text.language import language_of
from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.tokens import singular

MAX_WORDS = 3
MAX_CHARACTERS = 40
UNSPACED_LENGTHS = range(2, 13)

_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
_WORD = re.compile(rf"{_LETTER}+(?:[-.]{_LETTER}+)*[+#]*")
_CLAUSE_END = re.compile(r"[^\w\s'’+#\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff](?!(?<=\w[-.])\w)")
# Japanese grammar is written in hiragana. No word starts with a Thai vowel sign or ends with a leading vowel.
_BAD_EDGE = re.compile("^[\u3041-\u309f\u30fc\u0e30-\u0e3a\u0e45-\u0e4e]|[\u3041-\u309f\u0e40-\u0e44\u0e31]$")

Key = tuple[str, ...]
"""A phrase's stems; in an unspaced script, the phrase itself."""


@dataclass
class Text:
    """A memory's opening, masked and cleaned."""

    text: str
    user_id: str = ""
    subjects: Sequence[str] = ()
    """The phrases that the reader marked."""
    is_english: bool = True

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(key_of(self.text))

    def has(self, key: Key) -> bool:
        """Whether it has the phrase's words, in any order."""
        return self.stems.issuperset(key) or (is_unspaced(key) and key[0] in self.text)


@dataclass
class Phrase:
    key: Key
    forms: Counter[str] = field(default_factory=Counter)
    """As written, each with its number of uses."""
    texts: set[int] = field(default_factory=set)
    """The places of the texts that use it as such."""


def key_of(text: str) -> Key:
    return tuple(map(singular, _WORD.findall(text.lower()))) or (text,)


def is_unspaced(key: Key) -> bool:
    return bool(_UNSPACED_RUN.match(key[0]))


def find_phrases(texts: Sequence[Text]) -> list[Phrase]:
    """In English the reader says which words are a noun phrase. Elsewhere any run of words may be one."""
    unread = " ".join(text.text for text in texts if not text.is_english)
    idle = function_words(language_of(unread)) if unread else frozenset()
    is_foreign = 2 * sum(not text.is_english for text in texts) > len(texts)
    phrases: dict[Key, Phrase] = {}
    for place, text in enumerate(texts):
        forms = _runs(text.text, idle) if is_foreign else _marked(text.subjects)
        for form in forms:
            if 1 < len(form) <= MAX_CHARACTERS:
                key = key_of(form)
                phrase = phrases.get(key) or phrases.setdefault(key, Phrase(key))
                phrase.forms[form] += 1
                phrase.texts.add(place)
    return _whole(list(phrases.values()))


def in_prose(phrase: Phrase, texts: Sequence[Text]) -> str:
    """Its commonest form, as it would stand inside a sentence."""
    form = max(phrase.forms, key=lambda form: (phrase.forms[form] * (2 if form.islower() else 1), form))
    first, _, rest = form.partition(" ")
    if form.isupper() and len(form) > 5:
        return form.lower()
    is_name = (
        not first.istitle()
        or rest[:1].isupper()
        or any(re.search(rf"[\w,] {re.escape(first)}\b", texts[place].text) for place in phrase.texts)
    )
    return form if is_name else first.lower() + form[len(first) :]


def _marked(subjects: Sequence[str]) -> Iterator[str]:
    """A noun phrase less its first words is one too."""
    idle = function_words("en")
    for subject in subjects:
        words = subject.split()
        for start in range(len(words) - 1, -1, -1):
            if not _is_plain_word(words[start]) or words[start].lower() in idle or len(words) - start > MAX_WORDS:
                break
            yield " ".join(words[start:])


def _runs(text: str, idle: frozenset[str]) -> Iterator[str]:
    for clause in _CLAUSE_END.split(text):
        words = list(_WORD.finditer(clause))
        full = [len(word[0]) > 2 and _is_plain_word(word[0]) and word[0].lower() not in idle for word in words]
        for start in (place for place, is_full in enumerate(full) if is_full):
            for end in range(start, min(start + MAX_WORDS, len(words))):
                # Only a short word, such as a preposition, may stand between two others.
                if full[end] and all(full[inner] or len(words[inner][0]) < 4 for inner in range(start, end)):
                    yield clause[words[start].start() : words[end].end()]
    for run in _UNSPACED_RUN.findall(text[:120]):
        for length in UNSPACED_LENGTHS:
            for start in range(len(run) - length + 1):
                form = run[start : start + length]
                if not (_BAD_EDGE.search(form) or idle.intersection((form, form[:2], form[-2:]))):
                    yield from () if idle.issuperset(form) or "的" in (form[0], form[-1]) else (form,)


def _is_plain_word(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and not word[0].isdigit() and sum(map(str.isdigit, word)) < 3


def _whole(phrases: list[Phrase]) -> list[Phrase]:
    """Without spaces, a run of characters that always comes within a longer one is part of a word."""
    longest: dict[frozenset[int], list[str]] = defaultdict(list)
    whole = []
    for phrase in sorted(phrases, key=lambda phrase: -len(phrase.key[0])):
        if is_unspaced(phrase.key):
            longer = longest[frozenset(phrase.texts)]
            if len(phrase.texts) < 2 or any(phrase.key[0] in other for other in longer):
                continue
            longer.append(phrase.key[0])
        whole.append(phrase)
    return whole
