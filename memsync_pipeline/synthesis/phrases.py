"""Finds the noun phrases of a text, from word lists and position rather than a trained tagger."""

import re
import tomllib
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path

import Stemmer

from memsync_pipeline.synthesis.memo import WordMemo

MAX_PHRASE_WORDS = 3
LENGTH_BONUS = (1.0, 1.7, 1.8)
"""By the number of spaces: a longer phrase says more, so it wins with fewer memories behind it."""

_LISTS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
WORDS = {name: frozenset(words.split()) for name, words in _LISTS.items()}
_stem = Stemmer.Stemmer("english", 0).stemWord
_STEMS = {name: frozenset(map(_stem, WORDS[name])) for name in ("either", "light_verbs", "numbered")}

# \w leaves out combining marks, which Indic, Hebrew and Arabic words are full of.
_LETTER = r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff]"
_TOKEN = re.compile(rf"{_LETTER}+(?:[-'’.&]{_LETTER}+)*|[^\s\w]")
_HAN, _KATAKANA, _SOUTHEAST_ASIAN = "\u3400-\u9fff", "\u30a1-\u30fa\u30fc", "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
_UNSPACED = re.compile(f"[{_HAN}]{{2,}}|[{_KATAKANA}]{{2,}}|[{_SOUTHEAST_ASIAN}]{{2,}}")
_JAPANESE_NOUN = re.compile(f"[{_HAN}{_KATAKANA}]{{2,12}}")
_JAPANESE_TIMES = re.compile("|".join(_LISTS["japanese_times"].split()))
_HIRAGANA = re.compile("[\u3041-\u3096]")
_JOINERS = re.compile("|".join((*_LISTS["chinese_function"].split(), f"[{_LISTS['chinese_joiners']}]")))
_NOT_LATIN_RUN = re.compile(f"[{_HAN}{_KATAKANA}{_SOUTHEAST_ASIAN}\u3041-\u3096]+")
_KOREAN_PARTICLE = re.compile("(?<=[가-힣]{2})(?:에서|으로|[은는이가을를에의와과도])$")
_ELISION = re.compile(r"^(?:[ldjmnst]|qu|dell|all|nell)['’](?=\w{3})", re.IGNORECASE)
_THAI_CLUSTER = re.compile(r"[\u0e40-\u0e44]?.[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e]*")
_LINKS = frozenset(("de", "del", "di", "du", "da", "do"))
_BEFORE_NON_NOUNS = frozenset(
    ("to", "is", "are", "was", "were", "be", "been", "feel", "feels", "feeling", "very", "so")
)
_AFTER_NOUNS = frozenset((".", "?", "!", "of", "is", "was", "has", "for", "with", "on", "at"))
_SENTENCE_ENDS = frozenset(".!?:;")


# A word's role. Each from ADJECTIVE on can be part of a phrase. Plain numbers: an enum doubles the cost of reading.
STOP, DETERMINER, BEFORE_VERB, VERB, ADJECTIVE, EITHER, ACTIVITY, NOUN = range(8)


@dataclass(slots=True, eq=False)
class Word:
    text: str
    stem: str
    role: int
    weight: float
    """How well it names a subject when it stands alone."""


@dataclass(slots=True)
class Phrase:
    text: str
    weight: float
    opens_sentence: bool = False
    """So its capital letter may mean nothing."""
    bonus: float = LENGTH_BONUS[0]


class Passage:
    """A text split into words once. Its stems are cheap; its phrases cost more, and are read on first use."""

    __slots__ = ("_english", "_is_read", "_phrases", "_skip", "_verbs", "_words", "stems")

    def __init__(self, text: str, english: bool = True, skip: frozenset[str] = frozenset()) -> None:
        """Words whose stem is in `skip` are left out of the phrases."""
        self._english, self._skip, self._is_read = english, skip, False
        self._phrases: dict[str, Phrase] = {}
        self._verbs: dict[str, str] = {}
        if not text.isascii() and is_unspaced(text):
            self._phrases = _unspaced_phrases(text)
            text = _NOT_LATIN_RUN.sub(",", text)
        words: list[Word] = []
        stems = [*self._phrases]
        for own_words, own_stems in map(_WORDS_OF[english], text.split()):
            words += own_words
            stems += own_stems
        words += _END, _END
        self._words = words
        self.stems = stems
        """Of every word that could be in a phrase or be its verb, in order."""

    def phrases(self) -> dict[str, Phrase]:
        """The candidate names for what it is about, by their stems joined with spaces, in the order of the text."""
        if not self._is_read:
            self._read()
        return self._phrases

    def verb_on(self, stem: str) -> str | None:
        """The verb that acts on a noun."""
        if not self._is_read:
            self._read()
        return self._verbs.get(stem)

    def _read(self) -> None:
        self._is_read = True
        english, skip, phrases = self._english, self._skip, self._phrases
        run: tuple[Word, ...] = ()
        before, opener, verb = _END, "", ""
        for word, after in pairwise(self._words):
            role = word.role
            if role > BEFORE_VERB:
                if word.stem in skip:
                    word, role = _OWNER_OF if role == ADJECTIVE else _SUBJECT, STOP
                elif role > ADJECTIVE:
                    may_be_verb = before.role != DETERMINER and (
                        role != NOUN or before.role == BEFORE_VERB or after.role == DETERMINER
                    )
                    if may_be_verb and english and _is_verb(word, before, after):
                        role = VERB
                elif before.text in _ARTICLES:
                    word = _after_an_article(word, after)
                    role = word.role
                if role > VERB:
                    if not run:
                        opener = before.text
                    run += (word,)
                    before = word
                    continue
            if run:
                if word.text in _NUMERALS and before.stem in _STEMS["numbered"]:
                    run = (*run[:-1], Word(f"{before.text} {word.text}", before.stem, NOUN, 1.0))  # "tier one"
                    before = word
                    continue
                phrases |= _phrases_of(run, opener in _SENTENCE_ENDS, opener in _BEFORE_NON_NOUNS, english)
                if verb:
                    self._verbs[run[-1].stem] = verb
                run, verb = (), ""
            if role == VERB:
                verb = word.text if word.stem not in _STEMS["light_verbs"] else ""
            elif verb and role != DETERMINER and word.text not in WORDS["filler"]:
                verb = ""
            before = word


def head_noun(text: str) -> str:
    """The stem of the last word of the noun phrase that `text` opens with, or "" if it opens with none."""
    head = ""
    for word in (word for words, _ in map(_WORDS_OF[True], text.split()) for word in words):
        if word.role > VERB:
            head = word.stem
        elif head or not (word.role == DETERMINER or word.text in WORDS["filler"]):
            break
    return head


def gerund(verb: str) -> str | None:
    """The -ing form of a verb in its plain form."""
    if not verb.islower() or verb.endswith(("ed", "ing", "s")):
        return None
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]|.*(?:cel|mit|fer|set|get)", verb):
        return f"{verb}{verb[-1]}ing"
    return f"{verb[:-1] if verb.endswith('e') and not verb.endswith('ee') else verb}ing"


def is_unspaced(text: str) -> bool:
    return not text.isascii() and _UNSPACED.search(text) is not None


def stem_of(word: str) -> str:
    return _english_word(word).stem


def stems_of(words: str) -> frozenset[str]:
    return frozenset(map(stem_of, words.split()))


def could_be_name(word: str) -> bool:
    return (
        word.istitle()
        and word.isalpha()
        and _english_word(word).role in (NOUN, STOP)
        and (word.lower() not in WORDS["function"] and word.lower() not in WORDS["filler"])
    )


VAGUE_STEMS = frozenset(_stem(word) for word in WORDS["vague"])
"""Sharing one of these says nothing about two texts."""

_VAGUE = 0.15
_NUMERALS = WORDS["numerals"]
_ARTICLES = frozenset(("a", "an", "the"))
_END = Word(".", "", STOP, 0)
_SUBJECT = Word("", "", BEFORE_VERB, 0)
_OWNER_OF = Word("", "", DETERMINER, 0)


def _is_verb(word: Word, before: Word, after: Word) -> bool:
    if before.role == BEFORE_VERB:
        return word.text[0].islower()
    takes_object = after.role == DETERMINER and after.text not in ("this", "every", "each")
    if word.role == NOUN:
        return takes_object and (before.role != NOUN or word.text[-1] == "s") and before.text not in ("of", "for")
    if word.role == ACTIVITY:
        return takes_object or before.text in ("is", "are", "am", "was", "were", "been", "be", "we're", "i'm")
    if takes_object or before.text in ("to", "."):
        return True
    return word.text[-1] == "s" and before.role == NOUN and after.role > VERB


def _after_an_article(word: Word, after: Word) -> Word:
    """What looked like a verb or an adjective: "a read replica", "the offer", "the canal"."""
    if word.role == VERB and after.role == NOUN:
        return _recast(word, ADJECTIVE, word.weight)
    ends_phrase = after.role == STOP and after.text in _AFTER_NOUNS
    if ends_phrase and not word.text.endswith(("ed", "'s", "’s")) and word.stem not in _STEMS["light_verbs"]:
        return _recast(word, NOUN, 0.6)
    return word


@lru_cache(maxsize=5_000)
def _recast(word: Word, role: int, weight: float) -> Word:
    return Word(word.text, word.stem, role, weight)


@lru_cache(maxsize=20_000)
def _phrases_of(run: tuple[Word, ...], opens: bool, may_be_no_noun: bool, english: bool) -> dict[str, Phrase]:
    """Every phrase within a run of nouns and adjectives. The result is shared, so it must not be changed."""
    phrases: dict[str, Phrase] = {}
    last = len(run) - 1
    # After "to" or "is" a lone word is as likely to be a verb or an adjective.
    doubt = 0.5 if may_be_no_noun and run[0].text.islower() else 1.0
    for end, head in enumerate(run):
        text, key, role, best = head.text, head.stem, head.role, head.weight
        if role == ADJECTIVE:
            continue
        # A word that only modifies the next one names the subject less well than the last word does.
        whole = 1.0 if end == last or not english else 0.4 if role == ACTIVITY else 0.8
        if key not in phrases:
            phrases[key] = Phrase(text, best * whole * (1.0 if end else doubt), opens and not end)
        if not end:
            continue
        whole *= 0.8 if best == _VAGUE else 0.6 if role == ACTIVITY else 1.0
        for start in range(end - 1, max(end - MAX_PHRASE_WORDS, -1), -1):
            word = run[start]
            if word.role == ACTIVITY and start and run[start - 1].role == NOUN:
                break  # "friends watching movies" is a clause.
            key, text, best = f"{word.stem} {key}", f"{word.text} {text}", max(best, word.weight)
            if key not in phrases and (english or word.role != ADJECTIVE):
                weight = best * whole * (0.85 if start else doubt)
                phrases[key] = Phrase(text, weight, opens and not start, LENGTH_BONUS[end - start])
    return phrases


def _words_of(english: bool, chunk: str) -> tuple[tuple[Word, ...], tuple[str, ...]]:
    """The words and punctuation of a text between two spaces, and the stems of those that carry meaning."""
    words = tuple(map(_english_word if english else _foreign_word, _TOKEN.findall(chunk)))
    return words, tuple([word.stem for word in words if word.role > BEFORE_VERB])


# By whether the text is English.
_WORDS_OF = {english: WordMemo(partial(_words_of, english)).__getitem__ for english in (True, False)}


@lru_cache(maxsize=10_000)
def _english_word(text: str) -> Word:
    lower = text.lower().replace("’", "'")
    if lower in WORDS["determiners"] and text != "US":
        return Word(lower, "", DETERMINER, 0)
    if lower in WORDS["before_verbs"]:
        return Word(lower, "", BEFORE_VERB, 0)
    if lower in WORDS["function"] or lower in WORDS["filler"] or not _is_wordlike(text):
        return Word(lower, "", STOP, 0)
    stem = _stem(lower)
    if "'" in lower and not text[0].isupper():
        return Word(lower, "", DETERMINER, 0)
    if lower.endswith("'s"):  # A name's possessive.
        return Word(text, stem, ADJECTIVE, 0.3)
    role, weight = _role(lower, stem)
    if role == STOP and text[0].isupper() and len(text) <= 6:  # Emily, Kelly
        role, weight = NOUN, 0.8
    return Word(text, stem, role, weight)


def _is_wordlike(text: str) -> bool:
    # Addresses, numbers and hashes name nothing.
    return 2 <= len(text) <= 28 and text[0].isalpha() and sum(map(str.isdigit, text)) <= 2


def _role(lower: str, stem: str) -> tuple[int, float]:
    singular = lower.removesuffix("s")
    vague = singular in WORDS["vague"] or lower in WORDS["vague"] or f"{lower[:-3]}y" in WORDS["vague"]
    if lower in WORDS["nouns"]:
        return NOUN, _VAGUE if vague else 1.0
    if lower in WORDS["adjectives"]:
        return ADJECTIVE, 0.5
    if lower.endswith(("ly", "iest")):
        return STOP, 0
    if lower.endswith("ed"):
        return VERB, 0.5
    if lower.endswith("ing") and lower != "thing":
        root = lower[:-3]
        if WORDS["verbs"].isdisjoint((root, f"{root}e", root[:-1])):
            return ACTIVITY, 0.4 if stem in _STEMS["either"] else 0.9
        return (ACTIVITY, 0.8) if lower in WORDS["activities"] else (VERB, 0.5)
    if not WORDS["verbs"].isdisjoint((lower, singular, lower.removesuffix("es"), f"{lower[:-3]}y")):
        return VERB, 0.5
    if singular in WORDS["either"] or lower.removesuffix("es") in WORDS["either"]:
        return EITHER, _VAGUE if vague else 0.6
    if lower.endswith(
        ("al", "ive", "ous", "ful", "able", "ible", "ic", "less", "ulent", "-free", "-based", "-like", "-wide")
    ):
        return ADJECTIVE, 0.5
    return NOUN, _VAGUE if vague else 1.0


def _foreign_word(text: str) -> Word:
    text = _KOREAN_PARTICLE.sub("", _ELISION.sub("", text))
    lower = text.lower().replace("’", "'")
    if lower in _LINKS:
        return Word(lower, lower, ADJECTIVE, _VAGUE)
    short = len(text) < 3 and text.isascii()
    if short or lower in WORDS["foreign"] or lower in WORDS["function"] or not _is_wordlike(text):
        return Word(lower, "", STOP, 0)
    # With no grammar to go by, longer and capitalised words are likelier to be nouns.
    return Word(text, lower.removesuffix("s"), NOUN, min(1.0, 0.5 + len(text) / 20 + 0.2 * text[0].isupper()))


def _unspaced_phrases(text: str) -> dict[str, Phrase]:
    """Every short run of characters; the ones that recur across memories turn out to be the words."""
    phrases: dict[str, Phrase] = {}
    japanese = _HIRAGANA.search(text)
    if japanese:
        text = _JAPANESE_TIMES.sub(" ", text)
        phrases = {noun: Phrase(noun, 1.0) for noun in _JAPANESE_NOUN.findall(text)}
    for run in _UNSPACED.findall(text if japanese else _JOINERS.sub(" ", text))[:12]:
        if "\u30a1" <= run[0] <= "\u30fc":
            phrases.setdefault(run, Phrase(run, 0.9))
            continue
        han = run[0] >= "\u3400"
        units = list(run) if han else _THAI_CLUSTER.findall(run)
        for size in range(2, 6) if han else range(3, 10):
            for start in range(min(len(units), 40) - size + 1):
                piece = "".join(units[start : start + size])
                edges = (start == 0) + (start + size == len(units))
                phrases.setdefault(piece, Phrase(piece, 0.5 + 0.06 * size + 0.05 * edges))
    return phrases
