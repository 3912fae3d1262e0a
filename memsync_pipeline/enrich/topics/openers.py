"""Capitalised words that open much of what one user writes, kept as hashes.

Stores write "Maria took up pottery" or "User prefers tea". Left in, the name would be every user's main topic.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain

OPENER_SHARE = 0.4

# A pattern that starts with a set of letters is searched for much faster than one that starts with \b.
_CAPITALISED = re.compile(r"([^a-z \W\d_](?<!\w.)\w+(?:['’]s)?)")


def find_openers(user_ids: Sequence[str], texts: Sequence[str]) -> frozenset[int]:
    written = Counter(user_ids)
    first_words = [match[0] if match else "" for match in map(_CAPITALISED.match, texts)]
    hashes = {word: _name_hash(word) for word in set(first_words) if word[:1].isupper()}
    opened = Counter(zip(user_ids, map(hashes.get, first_words), strict=True))
    return frozenset(
        name
        for (user_id, name), count in opened.items()
        if name is not None and count >= 3 and count >= OPENER_SHARE * written[user_id]
    )


def without_openers(texts: list[str], openers: frozenset[int]) -> list[str]:
    if not openers:
        return texts
    pieces = list(map(_CAPITALISED.split, texts))
    capitalised = [own[1::2] for own in pieces]
    unwanted = {word for word in set(chain.from_iterable(capitalised)) if _name_hash(word) in openers}
    shortened = list(texts)
    for row, words in enumerate(capitalised):
        if not unwanted.isdisjoint(words):
            pieces[row][1::2] = ["" if word in unwanted else word for word in words]
            shortened[row] = "".join(pieces[row])
    return shortened


def _name_hash(word: str) -> int:
    return zlib.crc32(word.removesuffix("'s").removesuffix("’s").encode())
