"""What a tenant's memories repeat whatever their subject, kept as hashes. It is left out before they are compared.

Stores write "Maria took up pottery" or "User prefers tea", and forms wrap each message in the same sentences. Left in,
the name would be every user's main topic, and the form the tenant's.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from memsync_pipeline.text.cleaning import plain
from memsync_pipeline.text.embedders import MAX_CHARACTERS
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.reader import first_pass
from memsync_pipeline.text.subjects import is_general_word
from memsync_pipeline.text.tokens import words

OPENER_SHARE, UNSPACED_OPENER_SHARE = 0.4, 0.7
"""Of one user's memories."""
TEMPLATE_SHARE = 0.04
"""Of the tenant's."""
MIN_TEMPLATE_USES = 6
MIN_TEMPLATE_VARIETY = 0.6
"""The share of a template's uses that differ in their other words. With fewer, the passage is itself the news."""

_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
# In Chinese and Japanese, a text's first two characters stand for a capitalised word.
_CAPITALISED = re.compile(rf"(^{_UNSPACED}{{2}}|[^a-z \W\d_](?<!\w.)(?<!{_UNSPACED})\w+(?:['’]s)?)")
_OPENING = re.compile(rf"(?:The )?({_UNSPACED}{{2}}|\w+(?:['’]s)?)")
_PASSAGE_END = re.compile(r"(?<=[.!?:|\]]) |(?<=[。！？：])")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def cleaned(text: str) -> str:
    return plain(mask(text[:MAX_CHARACTERS]))


def tenant_name(tenant_id: str) -> re.Pattern[str] | None:
    """Finds the names in a tenant's id, such as "acme" in "acme-support". All its memories are about those."""
    parts = [word for word in words(tenant_id) if word.isascii()]
    names = "|".join(word for word in parts if len(word) > 2 and not is_general_word(word))
    # A short word counts only beside a name: "US Airways".
    short = "|".join(word for word in parts if len(word) <= 2) or names
    whole = rf"(?:(?:{short}) )?(?:{names})(?: (?:{short}))?(?:['’]s)?"
    return re.compile(rf"(?i)(?<![\w.-]){whole}(?![-.]?\w) ?") if names else None


def without_name(text: str, name: re.Pattern[str] | None) -> str:
    return (name and name.sub("", text).strip()) or text


def find_templates(user_ids: Sequence[str], texts: Sequence[str]) -> frozenset[int]:
    """From cleaned texts."""
    passages = _repeated_passages(texts)
    return passages | _openers(user_ids, without_templates(texts, passages))


def without_templates(texts: Sequence[str], templates: frozenset[int]) -> list[str]:
    """A text that is nothing but a template stays as it is."""
    if not templates:
        return list(texts)
    pieces = [_CAPITALISED.split(_without_passages(text, templates)) for text in texts]
    names = {word for word in set(chain.from_iterable(own[1::2] for own in pieces)) if _name_hash(word) in templates}
    for own in pieces:
        own[1::2] = ["" if word in names else word for word in own[1::2]]
    return ["".join(own).strip() or text for own, text in zip(pieces, texts, strict=True)]


def _without_passages(text: str, templates: frozenset[int]) -> str:
    passages = _PASSAGE_END.split(text)
    if len(passages) == 1:
        return text
    return " ".join(passage for passage in passages if _passage_hash(passage) not in templates)


def _repeated_passages(texts: Sequence[str]) -> frozenset[int]:
    split = [list(map(_passage_hash, own)) for own in map(_PASSAGE_END.split, texts) if len(own) > 1]
    uses = Counter(chain.from_iterable(map(set, split)))
    least = max(MIN_TEMPLATE_USES, TEMPLATE_SHARE * len(texts))
    common = {passage for passage, count in uses.items() if count >= least}
    wholes: dict[int, set[frozenset[int]]] = defaultdict(set)
    for own in split:
        for passage in common.intersection(own):
            wholes[passage].add(frozenset(own) - common)
    return frozenset(passage for passage in common if len(wholes[passage]) >= MIN_TEMPLATE_VARIETY * uses[passage])


def _openers(user_ids: Sequence[str], texts: Sequence[str]) -> frozenset[int]:
    written = Counter(user_ids)
    opened: dict[tuple[str, int], list[re.Match[str]]] = defaultdict(list)
    for user_id, opening in zip(user_ids, map(_OPENING.match, texts), strict=True):
        if opening and (opening[1][0].isupper() or re.match(_UNSPACED, opening[1])):
            opened[user_id, _name_hash(opening[1])].append(opening)
    return frozenset(name for (user_id, name), own in opened.items() if _is_opener(own, written[user_id]))


def _is_opener(openings: list[re.Match[str]], written: int) -> bool:
    if not openings[0][1][0].isupper():
        return len(openings) >= max(5, UNSPACED_OPENER_SHARE * written)
    if len(openings) < max(3, OPENER_SHARE * written):
        return False
    # Unless the reader takes it for the subject, as in "Tomato plants need water".
    readings = first_pass().read([opening.string[:200] for opening in openings[:5]])
    # It marks a rare name too, so alone the word must also be one of the general subjects'.
    is_thing = is_general_word(openings[0][1].lower())
    marked = [
        any(start <= opening.start(1) and (is_thing or end > opening.end(1)) for start, end in reading.subjects)
        for opening, reading in zip(openings, readings, strict=False)
    ]
    return 2 * sum(marked) <= len(marked)


def _name_hash(word: str) -> int:
    return zlib.crc32(word.removesuffix("'s").removesuffix("’s").encode())


def _passage_hash(passage: str) -> int:
    """Ticket numbers and dates vary within a template."""
    return zlib.crc32(b"." + _NOT_LETTERS.sub("", passage).lower().encode(errors="replace"))
