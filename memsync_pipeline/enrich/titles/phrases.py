"""The phrases of a group of memories that could be its title."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.tokens import singular, stem, words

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
_ABBREVIATION = re.compile(r"\b[b-df-hj-np-tv-xz]{2,4}?(?=s?\b)")
"""Letters that cannot be spoken as a word."""
_INNER_CAPITAL = re.compile(r"\b[A-Z]{2,4}\b|[a-z][A-Z]|[A-Z]{2}[a-z]")
_stem = lru_cache(maxsize=1 << 16)(stem)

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
    def nouns(self) -> frozenset[str]:
        return frozenset(key_of(self.text))

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(_stem, words(self.text)))

    def has(self, key: Key) -> bool:
        """Whether it has the phrase's words, in any order."""
        return self.nouns.issuperset(key) or (is_unspaced(key) and key[0] in self.text)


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


def find_phrases(texts: Sequence[Text], language: str = "en") -> list[Phrase]:
    """In English the reader says which words are a noun phrase. Elsewhere any run of words may be one."""
    idle = function_words(language)
    phrases: dict[Key, Phrase] = {}
    for place, text in enumerate(texts):
        for form in _marked(text.subjects) if language == "en" else _runs(text.text, idle):
            if 1 < len(form) <= MAX_CHARACTERS:
                key = key_of(form if language == "en" else " ".join(_full_words(form, idle)))
                phrase = phrases.get(key) or phrases.setdefault(key, Phrase(key))
                phrase.forms[form] += 1
                phrase.texts.add(place)
    return _whole(list(phrases.values()))


def in_prose(phrase: Phrase, texts: Sequence[Text]) -> str:
    """Its commonest form, as it would stand inside a sentence."""
    spellings = Counter(form.lower() for form in phrase.forms.elements())
    spelling = max(spellings, key=lambda form: (spellings[form] * (1.5 if form.endswith("s") else 1), form))
    # Whoever writes "URL" or "SQLAlchemy" knows better than those who do not, and a capital may only start a sentence.
    weights = {form: 4 if _INNER_CAPITAL.search(form) else 1 + form.islower() for form in phrase.forms}
    form = max((phrase.forms[form] * weights[form], form) for form in weights if form.lower() == spelling)[1]
    form = _ABBREVIATION.sub(lambda letters: letters[0].upper(), form) if form.isascii() else form
    first, _, rest = form.partition(" ")
    if form.isupper() and len(form) > 4 and (" " in form or any(_shouts(texts[place]) for place in phrase.texts)):
        return form.lower()
    is_name = (
        not first.istitle()
        or rest[:1].isupper()
        or any(re.search(rf"[\w,] {re.escape(first)}\b", texts[place].text) for place in phrase.texts)
    )
    return form if is_name else first.lower() + form[len(first) :]


def _shouts(text: Text) -> bool:
    return 2 * sum(map(str.isupper, text.text)) > len(text.text)


def _marked(subjects: Sequence[str]) -> Iterator[str]:
    """A noun phrase less its first words is one too, unless that cuts a name in two."""
    idle = function_words("en")
    for parts in map(str.split, subjects):
        for start in range(len(parts) - 1, max(len(parts) - MAX_WORDS, 0) - 1, -1):
            if not _is_plain_word(parts[start]) or (parts[start].lower() in idle and not parts[start].isupper()):
                break
            if not (start and parts[start - 1].istitle() and parts[start].istitle()):
                yield " ".join(parts[start:])


def _full_words(text: str, idle: frozenset[str]) -> list[str]:
    return [word for word in _WORD.findall(text) if _is_full(word, idle)] or [text]


def _is_full(word: str, idle: frozenset[str]) -> bool:
    return len(word) > 2 and _is_plain_word(word) and word.lower() not in idle


def _runs(text: str, idle: frozenset[str]) -> Iterator[str]:
    for clause in _CLAUSE_END.split(text):
        found = list(_WORD.finditer(clause))
        full = [_is_full(word[0], idle) for word in found]
        for start in (place for place, is_full in enumerate(full) if is_full):
            for end in range(start, min(start + MAX_WORDS + 1, len(found))):
                # Only a short word, such as a preposition, may stand between two others.
                if not full[end] and len(found[end][0]) > 4:
                    break
                if full[end]:
                    yield clause[found[start].start() : found[end].end()]
    for run in _UNSPACED_RUN.findall(text[:120]):
        for length in UNSPACED_LENGTHS:
            for start in range(len(run) - length + 1):
                form = run[start : start + length]
                if not (_BAD_EDGE.search(form) or idle.intersection((form, form[:2], form[-2:]))):
                    yield from () if idle.issuperset(form) or "的" in (form[0], form[-1]) else (form,)


def _is_plain_word(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and not word[0].isdigit() and 3 * sum(map(str.isdigit, word)) <= len(word)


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
