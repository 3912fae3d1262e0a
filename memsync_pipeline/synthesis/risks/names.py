"""A risk's name: the words that the reader marked, widened where alone they would not say what is wrong."""

import re

from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.text.cleaning import clean
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import words

NAME_WORDS = 12
CLEAR = 0.45
"""Below this clarity half of the marked phrases miss the point, which their whole clause seldom does."""
CLEAR_OF_TWO = 0.7
"""After "and", where what comes first may be as grave: "lost my job and cannot pay"."""
_JOINERS = frozenset(("and", "or", "but", "because", "so"))
_TWO_MASKS = re.compile(r"(?<!\W) {5,}+.*\w {5}")
_BREAK = re.compile(r"[,;:.!?](?:\s|$)| [—–-]+ |[—–…\n]|\s(?=(?:but|because|which|although)\b)")


def marked_text(memory: Memory) -> str:
    mark = memory.analysis["risk"]
    return memory.key_points[mark["key_point"]] if "key_point" in mark else memory.text


def risk_name(memory: Memory) -> str:
    name = _name(memory)
    if name.count('"') % 2 or name.count("`") % 2 or name.count("(") != name.count(")"):
        name = " ".join(re.sub(r'["`()]', " ", name).split())
    return re.sub(r"\bi\b", "I", name.lower()) if name.isupper() and " " in name else name


def _name(memory: Memory) -> str:
    mark = memory.analysis["risk"]
    trouble, subject = mark["trouble"], mark["subject"]
    (start, end), (first, last) = mark["span"], mark["cue"]
    # Not every caller has masked it, and the marks index the masked text.
    text = clean(mask(marked_text(memory))[:end])
    before, after = _BREAK.split(text[start:first])[-1], _BREAK.split(text[last:end])[0]
    after = "" if _TWO_MASKS.search(after) else after  # what is left between them says nothing
    is_clear = mark["clarity"] >= (CLEAR_OF_TWO if before.endswith(" and ") else CLEAR)
    if not is_clear and (clause := _first_to_fit(before + trouble + after, before + trouble)):
        return clause
    if subject and set(words(trouble)) <= set(words(subject)):
        return _first_to_fit(trouble + after) or trouble  # a thing alone names no problem
    if not subject or not set(words(subject)).isdisjoint(words(trouble)):
        return trouble
    # "Not working" alone does not say what is. A subject just before it does; one further off may be another matter.
    _, is_before, between = before.rpartition(subject)
    if is_before and len(between.split()) <= 3 and _JOINERS.isdisjoint(between.split()):
        return " ".join(f"{subject}{between}{trouble}".split())
    return f"{subject}: {trouble}" if len(trouble.split()) <= 2 and subject in text[start:first] else trouble


def _first_to_fit(*names: str) -> str | None:
    for name in map(str.split, names):
        if len(name) <= NAME_WORDS:
            return " ".join(name[len(name) > 1 and name[0].lower() in _JOINERS :])
    return None
