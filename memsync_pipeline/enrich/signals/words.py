"""Split a sentence into lower-case words. Commas and the like are words too, and a number is `#` or `#year`."""

import re

FUNCTION_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being both but by can could did do does
    for from had has have he her here him his how i if in into is it its just let me more most my no not now of off on
    one only or other our out over really she should so some such than that the their them then there these they this
    those to too up us very was we were what when where which who why will with would you your 's 't 're 've 'll 'd 'm
    , ; : - — – $""".split()  # noqa: SIM905
)

_WORD = re.compile(r"([^\W\d_]+|\d+(?:[.,]\d+)*|(?<=\w)'(?:s|t|re|ve|ll|d|m)\b|[,;:$—–]|(?<= )-(?= ))")


def split_words(text: str) -> list[str]:
    lowered = _lowered(text)
    # A dash is a word only between spaces. No other word depends on what lies beyond a space.
    parts = [lowered] if " - " in lowered else lowered.rstrip(".?! \n").split()
    words = []
    for part in parts:
        if part.isalpha():
            words.append(part)
        else:
            for word in _WORD.findall(part):
                words.append(_number(word) if word[0].isdigit() else word)
    return words


def gaps_and_words(text: str) -> list[str]:
    """The whole text in pieces. Those at odd places are the words of `split_words`, with numbers as written."""
    return _WORD.split(_lowered(text))


def _lowered(text: str) -> str:
    # İ is the one letter whose lower case is longer, which would shift the offsets.
    return text.lower() if text.isascii() else text.replace("İ", "I").replace("’", "'").lower()


def _number(word: str) -> str:
    return "#year" if len(word) == 4 and word.startswith(("19", "20")) and word.isdigit() else "#"
