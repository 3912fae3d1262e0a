"""Finds the noun phrases of a text, from word lists and position rather than a trained tagger."""

import re
import tomllib
from enum import IntEnum
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import Stemmer

MAX_PHRASE_WORDS = 3

_LISTS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_WORDS = {name: frozenset(words.split()) for name, words in _LISTS.items()}
_stem = Stemmer.Stemmer("english", 0).stemWord
_STEMS = {name: frozenset(map(_stem, _WORDS[name])) for name in ("either", "vague")}

# \w leaves out combining marks, which Indic, Hebrew and Arabic words are full of.
_LETTER = r"[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff]"
_TOKEN = re.compile(rf"{_LETTER}+(?:[-'’.&]{_LETTER}+)*|[^\s\w]")
_HAN, _KATAKANA, _SOUTHEAST_ASIAN = "\u3400-\u9fff", "\u30a1-\u30fa\u30fc", "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
_UNSPACED = re.compile(f"[{_HAN}]{{2,}}|[{_KATAKANA}]{{2,}}|[{_SOUTHEAST_ASIAN}]{{2,}}")
_JAPANESE_NOUN = re.compile(f"[{_HAN}{_KATAKANA}]{{2,12}}")
_HIRAGANA = re.compile("[\u3041-\u3096]")
_JOINERS = re.compile(f"[{_LISTS['chinese_joiners']}]")
_NOT_LATIN_RUN = re.compile(f"[{_HAN}{_KATAKANA}{_SOUTHEAST_ASIAN}\u3041-\u3096]+")
_KOREAN_PARTICLE = re.compile("(?<=[가-힣]{2})(?:에서|으로|[은는이가을를에의와과도])$")
_ELISION = re.compile(r"^(?:[ldjmnst]|qu|dell|all|nell)['’](?=\w{3})", re.IGNORECASE)
_THAI_CLUSTER = re.compile(r"[\u0e40-\u0e44]?.[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e]*")
_LINKS = frozenset(("de", "del", "di", "du", "da", "do"))
_SENTENCE_ENDS = frozenset(".!?:;")


class Role(IntEnum):
    """In this order: each role from ADJECTIVE on can be part of a phrase."""

    STOP = 0
    DETERMINER = 1
    BEFORE_VERB = 2
    VERB = 3
    ADJECTIVE = 4
    EITHER = 5
    ACTIVITY = 6
    NOUN = 7


class Word(NamedTuple):
    text: str
    stem: str
    role: Role
    weight: float
    """How well it names a subject when it stands alone."""


class Phrase(NamedTuple):
    text: str
    weight: float
    opens_sentence: bool = False
    """So its capital letter may mean nothing."""


class Reading(NamedTuple):
    phrases: dict[str, Phrase]
    """By their stems joined with spaces, in the order of the text."""
    stems: frozenset[str]
    """Of the words that carry meaning, verbs included."""


def read(text: str, *, english: bool = True, skip: frozenset[str] = frozenset()) -> Reading:
    """The candidate names in `text` for what it is about. Words whose stem is in `skip` are left out."""
    phrases: dict[str, Phrase] = {}
    stems: set[str] = set()
    if not text.isascii() and _UNSPACED.search(text):
        phrases = _unspaced_phrases(text)
        stems.update(key for key in phrases if len(key) <= 4)
        text = _NOT_LATIN_RUN.sub(",", text)
    words = list(map(_english_word if english else _foreign_word, _TOKEN.findall(text)))
    words.append(_END)
    run: list[Word] = []
    before = opener = _END
    for index, word in enumerate(words):
        role = word.role
        if role > Role.BEFORE_VERB:
            if word.stem in skip:
                word, role = _SUBJECT if word.text[-2:] not in ("'s", "’s") else _OWNER_OF, Role.STOP
            else:
                if word.weight != _VAGUE:
                    stems.add(word.stem)
                if english and role > Role.ADJECTIVE and _is_verb(word, before, words[index + 1]):
                    role = Role.VERB
        if role > Role.VERB:
            if not run:
                opener = before
            run.append(word)
        elif run:
            _add_phrases(phrases, run, opens_sentence=opener.text in _SENTENCE_ENDS, english=english)
            run = []
        before = word
    return Reading(phrases, frozenset(stems))


def stem_of(word: str) -> str:
    return _english_word(word).stem


def could_be_name(word: str) -> bool:
    return (
        word.istitle()
        and word.isalpha()
        and _english_word(word).role in (Role.NOUN, Role.STOP)
        and (word.lower() not in _WORDS["function"] and word.lower() not in _WORDS["filler"])
    )


_VAGUE = 0.15
_END = Word(".", "", Role.STOP, 0)
_SUBJECT = Word("", "", Role.BEFORE_VERB, 0)
_OWNER_OF = Word("", "", Role.DETERMINER, 0)


def _is_verb(word: Word, before: Word, after: Word) -> bool:
    if before.role == Role.DETERMINER:
        return False
    if before.role == Role.BEFORE_VERB:
        return word.text[0].islower()
    takes_object = after.role == Role.DETERMINER and after.text not in ("this", "every", "each")
    if word.role == Role.NOUN:
        return takes_object and (before.role != Role.NOUN or word.text[-1] == "s") and before.text not in ("of", "for")
    if word.role == Role.ACTIVITY:
        return takes_object or before.text in ("is", "are", "am", "was", "were", "been", "be", "we're", "i'm")
    if takes_object or before.text in ("to", "."):
        return True
    return word.text[-1] == "s" and before.role == Role.NOUN and after.role > Role.VERB


def _add_phrases(phrases: dict[str, Phrase], run: list[Word], *, opens_sentence: bool, english: bool) -> None:
    for end, head in enumerate(run):
        if head.role == Role.ADJECTIVE:
            continue
        # A word that only modifies the next one names the subject less well than the last word does.
        whole = 1.0 if end == len(run) - 1 or not english else 0.8
        key, text, best = head.stem, head.text, head.weight
        phrases.setdefault(key, Phrase(text, best * whole, opens_sentence and end == 0))
        for start in range(end - 1, max(end - MAX_PHRASE_WORDS, -1), -1):
            word = run[start]
            key, text, best = f"{word.stem} {key}", f"{word.text} {text}", max(best, word.weight)
            if english or word.role != Role.ADJECTIVE:
                weight = best * whole * (0.8 if head.weight == _VAGUE else 1.0) * (0.85 if start else 1.0)
                phrases.setdefault(key, Phrase(text, weight, opens_sentence and start == 0))


@lru_cache(maxsize=50_000)
def _english_word(text: str) -> Word:
    lower = text.lower().replace("’", "'")
    if lower in _WORDS["determiners"] and text != "US":
        return Word(lower, "", Role.DETERMINER, 0)
    if lower in _WORDS["before_verbs"]:
        return Word(lower, "", Role.BEFORE_VERB, 0)
    if lower in _WORDS["function"] or lower in _WORDS["filler"] or not _is_wordlike(text):
        return Word(lower, "", Role.STOP, 0)
    stem = _stem(lower)
    if "'" in lower and not text[0].isupper():
        return Word(lower, "", Role.DETERMINER, 0)
    if lower.endswith("'s"):
        return Word(text, stem, Role.ADJECTIVE, 0.3)
    role, weight = _role(lower, stem)
    if role == Role.STOP and text[0].isupper() and len(text) <= 6:  # Emily, Kelly
        role, weight = Role.NOUN, 0.8
    return Word(text, stem, role, weight)


def _is_wordlike(text: str) -> bool:
    # Addresses, numbers and hashes name nothing.
    return 2 <= len(text) <= 28 and text[0].isalpha() and sum(map(str.isdigit, text)) <= 2


def _role(lower: str, stem: str) -> tuple[Role, float]:
    singular = lower.removesuffix("s")
    vague = singular in _WORDS["vague"] or lower in _WORDS["vague"] or f"{lower[:-3]}y" in _WORDS["vague"]
    if lower in _WORDS["nouns"]:
        return Role.NOUN, _VAGUE if vague else 1.0
    if lower in _WORDS["adjectives"]:
        return Role.ADJECTIVE, 0.5
    if lower.endswith("ly"):
        return Role.STOP, 0
    if lower.endswith("ed"):
        return Role.VERB, 0.5
    if lower.endswith("ing") and len(lower) > 5:
        root = lower[:-3]
        if _WORDS["verbs"].isdisjoint((root, f"{root}e", root[:-1])):
            return Role.ACTIVITY, 0.4 if stem in _STEMS["either"] else 0.9
        return (Role.ACTIVITY, 0.8) if lower in _WORDS["activities"] else (Role.VERB, 0.5)
    if not _WORDS["verbs"].isdisjoint((lower, singular, lower.removesuffix("es"), f"{lower[:-3]}y")):
        return Role.VERB, 0.5
    if singular in _WORDS["either"] or lower.removesuffix("es") in _WORDS["either"]:
        return Role.EITHER, _VAGUE if vague else 0.6
    if lower.endswith(("al", "ive", "ous", "ful", "able", "ible", "ic", "less")):
        return Role.ADJECTIVE, 0.5
    return Role.NOUN, _VAGUE if vague else 1.0


@lru_cache(maxsize=50_000)
def _foreign_word(text: str) -> Word:
    text = _KOREAN_PARTICLE.sub("", _ELISION.sub("", text))
    lower = text.lower().replace("’", "'")
    if lower in _LINKS:
        return Word(lower, lower, Role.ADJECTIVE, _VAGUE)
    short = len(text) < 3 and text.isascii()
    if short or lower in _WORDS["foreign"] or lower in _WORDS["function"] or not _is_wordlike(text):
        return Word(lower, "", Role.STOP, 0)
    # With no grammar to go by, longer and capitalised words are likelier to be nouns.
    return Word(text, lower.removesuffix("s"), Role.NOUN, min(1.0, 0.5 + len(text) / 20 + 0.2 * text[0].isupper()))


def _unspaced_phrases(text: str) -> dict[str, Phrase]:
    """Every short run of characters; the ones that recur across memories turn out to be the words."""
    phrases: dict[str, Phrase] = {}
    japanese = _HIRAGANA.search(text)
    if japanese:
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
