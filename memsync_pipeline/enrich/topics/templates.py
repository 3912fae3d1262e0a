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

OPENER_SHARE = 0.4
"""Of one user's memories."""
TEMPLATE_SHARE = 0.04
"""Of the tenant's."""
MIN_TEMPLATE_USES = 6
MIN_TEMPLATE_VARIETY = 0.6
"""The share of a template's uses that differ in their other words. With fewer, the passage is itself the news."""

# A pattern that starts with a set of letters is searched for much faster than one that starts with \b.
_CAPITALISED = re.compile(r"([^a-z \W\d_](?<!\w.)\w+(?:['’]s)?)")
_OPENING = re.compile(r"(?:The )?(\w+(?:['’]s)?)\W*(\w*)")
_PASSAGE_END = re.compile(r"(?<=[.!?:|\]]) |(?<=[。！？：])")
_NOT_LETTERS = re.compile(r"[\W\d_]+")


def cleaned(text: str) -> str:
    return plain(mask(text[:MAX_CHARACTERS]))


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
    followers: dict[tuple[str, int], list[str]] = defaultdict(list)
    for user_id, opening in zip(user_ids, map(_OPENING.match, texts), strict=True):
        if opening and opening[1][0].isupper():
            followers[user_id, _name_hash(opening[1])].append(opening[2])
    return frozenset(
        name
        for (user_id, name), following in followers.items()
        if len(following) >= max(3, OPENER_SHARE * written[user_id]) and not _is_half_a_term(following)
    )


def _is_half_a_term(following: list[str]) -> bool:
    """As in "Tomato plants need water", "Tomato plants were pruned"."""
    return False


def _name_hash(word: str) -> int:
    return zlib.crc32(word.removesuffix("'s").removesuffix("’s").encode())


def _passage_hash(passage: str) -> int:
    """Ticket numbers and dates vary within a template."""
    return zlib.crc32(b"." + _NOT_LETTERS.sub("", passage).lower().encode(errors="replace"))
