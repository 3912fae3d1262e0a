"""Names of people, places, companies and products, told by their capitals."""

import re
from collections.abc import Sequence

from memsync_pipeline.enrich.signals.phrasebook import WORD_SETS, phrase_tree
from memsync_pipeline.enrich.signals.sentences import Sentence
from memsync_pipeline.enrich.signals.words import FUNCTION_WORDS

MAX_ENTITIES = 8

_NAME = re.compile(r"[A-ZÀ-Þ](?<!\w.)\w{1,40}\b(?:[ &-][A-ZÀ-Þ]\w{1,40}\b){0,3}")
_DATES = f"{WORD_SETS['@weekday']}/{WORD_SETS['@month']}/q1/q2/q3/q4"
_NOT_NAMES = FUNCTION_WORDS | {*_DATES.split("/"), "ok", "mr", "mrs", "ms", "dr", "pm"}
_AFTER_A_NAME = re.compile(
    r"['’]s\b| (?:is|has|was|had|and [A-Z]|said|says|will|wants|plans|likes|loves|[a-z]{2,12}ed)\b"
)


def find_entities(sentences: Sequence[Sentence]) -> list[str]:
    names: dict[str, None] = {}
    for sentence in sentences:
        text = sentence.text
        for match in _NAME.finditer(text):
            words = match[0].split(" ")
            first = words[0].lower()
            start = match.start()
            opens = not start or not (text[0].isalnum() or any(map(str.isalnum, text[:start])))
            if first in _NOT_NAMES or (opens and not _opens_with_name(match, words, first)):
                if len(words) == 1:
                    continue
                del words[0]
            if words[-1].lower() in _NOT_NAMES:
                del words[-1]
            if words:
                names[" ".join(words)] = None
            if len(names) == MAX_ENTITIES:
                return list(names)
    return list(names)


def _opens_with_name(match: re.Match[str], words: list[str], first: str) -> bool:
    """Any word has a capital at the start of a sentence, so a name there needs another sign."""
    if words[0].endswith(("ed", "ing", "ly")) or first in phrase_tree():
        return False
    return len(words) > 1 or not words[0].istitle() or bool(_AFTER_A_NAME.match(match.string, match.end()))
