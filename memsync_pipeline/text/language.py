"""Tell English, which the reader was trained on, from other languages."""

import pycld2

_OPENING = 2000


def is_english(text: str) -> bool:
    """A text that is too short to place gets the benefit of the doubt, unless its letters are not English ones."""
    # The library refuses control characters.
    opening = "".join([character if character.isprintable() else " " for character in text[:_OPENING]])
    language: str = pycld2.detect(opening, isPlainText=True)[2][0][1]
    if language != "un":
        return language in ("en", "sco")
    # A name keeps its accents in any language.
    return all(word.isascii() or word.istitle() for word in opening.split() if word.isalpha())
