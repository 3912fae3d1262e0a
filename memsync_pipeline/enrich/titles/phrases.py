"""The phrases of a group of memories that could be its title."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain

from memsync_pipeline.text.stopwords import function_words
from memsync_pipeline.text.tokens import MARKS, SPACELESS, singular, stem, words

MAX_WORDS = 3
MAX_CHARACTERS = 40
UNSPACED_LENGTHS = range(2, 13)

_UNSPACED_RUN = re.compile(f"[{SPACELESS}]+")
_LETTER = rf"(?:[^\W{SPACELESS}]|[{MARKS}])"
_WORD = re.compile(rf"{_LETTER}+(?:[-.]{_LETTER}+)*[+#]*")
_ASCII_WORD = re.compile(r"\w+(?:[-.]\w+)*[+#]*", re.ASCII)
"""The same words, sooner."""
_WORD_START, _WORD_END = re.compile(r"(?<![\w.-])"), re.compile(r"(?![-.]?\w)")
_CLAUSE_END = re.compile(rf"[^\w\s'’+#{MARKS}](?!(?<=\w[-.])\w)")
# Japanese grammar is written in hiragana. No word starts with a Thai vowel sign or ends with a leading vowel.
_BAD_EDGE = re.compile("^[\u3041-\u309f\u30fc\u0e30-\u0e3a\u0e45-\u0e4e]|[\u3041-\u309f\u0e40-\u0e44\u0e31]$")
_ABBREVIATION = re.compile(r"\b[b-df-hj-np-tv-xz]{2,4}?(?=s?\b)")
"""Letters that cannot be spoken as a word."""
_INNER_CAPITAL = re.compile(r"\b[A-Z]{2,4}\b|[a-z][A-Z]|[A-Z]{2}[a-z]")
_WITHIN_A_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\da-z]\w*(?:[-.]\w+)*")
_LINKS = frozenset("à a au aux d da de del della des di do dos du em en na no van voor von zum zur für".split())  # noqa: SIM905
"""These and negations are the only function words that may join a title's. Others make a clause or a list of it."""
_NEGATIONS = {
    "fr": ("n", "ne", "pas"),
    "es": ("no",),
    "it": ("non",),
    "pt": ("não",),
    "de": ("nicht", "kein", "keine"),
    "nl": ("niet", "geen"),
}
_DETERMINERS = {
    "fr": "le la les l un une des du de d au aux ce cet cette ces mon ma mes ton ta tes son sa ses "
    "notre nos votre vos leur leurs",
    "es": "el la los las un una del de al este esta mi mis tu tus su sus nuestro nuestra",
    "it": "il lo la i gli le l un una di del della dei delle al alla nel nella mio mia suo sua nostro nostra",
    "pt": "o a os as um uma de do da dos das no na meu minha seu sua nosso nossa",
    "de": "der die das den dem des ein eine einen einem einer im zum zur mein meine meinen meiner "
    "unser unsere ihr ihre",
    "nl": "de het een deze dit mijn uw ons onze hun",
}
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
    _forms: dict[str, list[tuple[str, Key]]] = field(default_factory=dict)

    @cached_property
    def lower(self) -> str:
        return self.text.lower()

    def forms(self, language: str) -> list[tuple[str, Key]]:
        """In English the reader says which words are a noun phrase. Elsewhere any run of words may be one."""
        if language not in self._forms:
            found = chain(*map(_marked, self.subjects)) if language == "en" else _runs(self.text, language)
            self._forms[language] = [(form, key) for form, key in found if 1 < len(form) <= MAX_CHARACTERS]
        return self._forms[language]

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
    forms: list[str]
    """As written, at each use."""
    texts: set[int]
    """The places of the texts that use it as such."""


def key_of(text: str) -> Key:
    return tuple(map(singular, (_ASCII_WORD if text.isascii() else _WORD).findall(text.lower()))) or (text,)


@lru_cache(maxsize=1 << 14)
def nouns_of(title: str) -> frozenset[str]:
    return frozenset(key_of(title))


def uses_of(title: str, text: Text) -> list[int]:
    """Where the text has these very words, in any case."""
    title, start, starts = title.lower(), -1, []
    while (start := text.lower.find(title, start + 1)) >= 0:
        if _WORD_START.match(text.lower, start) and _WORD_END.match(text.lower, start + len(title)):
            starts.append(start)
    return starts


def _word_before(text: Text, start: int) -> list[str]:
    """One or none. Only short words are looked for, so a few characters will do."""
    return _WORD.findall(text.lower[:start][-8:])[-1:]


def drops_a_negation(title: str, texts: Sequence[Text], language: str) -> bool:
    """Whether it would say the opposite of many of the texts, as "marche" does of "ne marche pas"."""
    negations, parts = set(_NEGATIONS.get(language, ())), _WORD.findall(title.lower())
    for part in parts if negations and negations.isdisjoint(parts) else ():
        neighbours = [
            _word_before(text, start) + _WORD.findall(text.lower, start, start + 50)[1:2]
            for text in texts
            for start in uses_of(part, text)
        ]
        if 3 * sum(not negations.isdisjoint(pair) for pair in neighbours) > len(neighbours):
            return True
    return False


def may_be_noun(word: str, texts: Sequence[Text], language: str) -> bool:
    """Whether it often follows a determiner. Any word may be one in a language whose determiners are not listed."""
    if language not in _DETERMINERS:
        return True
    determiners = _DETERMINERS[language].split()
    before = [_word_before(text, start) for text in texts for start in uses_of(word, text)]
    return 3 * sum(earlier in determiners for earlier in chain(*before)) >= len(before)


def is_unspaced(key: Key) -> bool:
    return bool(_UNSPACED_RUN.match(key[0]))


def find_phrases(texts: Sequence[Text], language: str = "en", least: int = 1) -> list[Phrase]:
    """Those that at least `least` of the texts use."""
    uses: dict[Key, list[tuple[str, int]]] = defaultdict(list)
    for place, text in enumerate(texts):
        for form, key in text.forms(language):
            uses[key].append((form, place))
    phrases = [
        Phrase(key, [form for form, _ in own], {place for _, place in own})
        for key, own in uses.items()
        if len(own) >= least
    ]
    return _whole([phrase for phrase in phrases if len(phrase.texts) >= least])


def commonest(texts: Sequence[Text], language: str, limit: int) -> list[Phrase]:
    phrases = find_phrases(texts, language, least=1 if len(texts) < 4 else 2)
    return sorted(phrases, key=lambda phrase: (-len(phrase.texts) * len(phrase.key), phrase.key))[:limit]


def in_prose(phrase: Phrase, texts: Sequence[Text]) -> str:
    """Its commonest form, as it would stand inside a sentence."""
    form = phrase.forms[0] if len(set(phrase.forms)) == 1 else _usual_form(phrase.forms)
    form = _ABBREVIATION.sub(lambda letters: letters[0].upper(), form) if form.isascii() else form
    first, _, rest = form.partition(" ")
    is_heading = bool(rest) and max(map(len, form.split())) > 4  # not "C API"
    if form.isupper() and len(form) > 4 and (is_heading or any(_shouts(texts[place]) for place in phrase.texts)):
        return form.lower()
    is_name = (
        not first.istitle()
        or rest[:1].isupper()
        or any(first in _WITHIN_A_SENTENCE.findall(texts[place].text) for place in phrase.texts)
    )
    return form if is_name else first.lower() + form[len(first) :]


def _usual_form(forms: list[str]) -> str:
    spellings, uses = Counter(map(str.lower, forms)), Counter(forms)
    spelling = max(
        spellings,
        key=lambda form: (spellings[form] * (1 if not form.endswith("s") else 1.5 if " " in form else 4), form),
    )
    # Whoever writes "URL" or "SQLAlchemy" knows better than those who do not, and a capital may only start a sentence.
    weights = {form: 4 if _INNER_CAPITAL.search(form) else 1 + form.islower() for form in uses}
    return max((uses[form] * weights[form], form) for form in weights if form.lower() == spelling)[1]


def _shouts(text: Text) -> bool:
    return 2 * sum(map(str.isupper, text.text)) > len(text.text)


@lru_cache(maxsize=1 << 14)
def _marked(subject: str) -> list[tuple[str, Key]]:
    """A noun phrase less its first words is one too, unless that cuts a name in two."""
    idle, parts, forms = function_words("en"), subject.split(), []
    for start in range(len(parts) - 1, max(len(parts) - MAX_WORDS, 0) - 1, -1):
        if not _is_plain_word(parts[start]) or (parts[start].lower() in idle and not parts[start].isupper()):
            break
        if not (start and parts[start - 1].istitle() and parts[start].istitle()):
            forms.append(" ".join(parts[start:]))
    return [(form, key_of(form)) for form in forms]


@lru_cache(maxsize=1 << 16)
def _key_if_full(word: str, language: str) -> Key:
    is_full = len(word) > 2 and _is_plain_word(word) and word.lower() not in function_words(language)
    return key_of(word) if is_full else ()


def _runs(text: str, language: str) -> Iterator[tuple[str, Key]]:
    joining = _LINKS.union(_NEGATIONS.get(language, ()))
    for clause in _CLAUSE_END.split(text):
        found = [(_key_if_full(word[0], language), *word.span()) for word in _WORD.finditer(clause)]
        for place, (first, start, _) in enumerate(found):
            key: Key = ()
            is_linked = False
            for more, since, end in found[place : place + MAX_WORDS + 1] if first else ():
                # After a preposition may come an article or a pronoun: "impossible de se connecter".
                is_linked = not more and (clause[since:end].lower() in joining or (is_linked and end - since <= 3))
                if more:
                    key += more
                    yield clause[start:end], key
                elif not is_linked:
                    break
    idle = function_words(language)
    for run in _UNSPACED_RUN.findall(text[:120]):
        for length in UNSPACED_LENGTHS:
            for start in range(len(run) - length + 1):
                form = run[start : start + length]
                if not (_BAD_EDGE.search(form) or idle.intersection((form, form[:2], form[-2:]))):
                    yield from () if idle.issuperset(form) or "的" in (form[0], form[-1]) else ((form, (form,)),)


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
