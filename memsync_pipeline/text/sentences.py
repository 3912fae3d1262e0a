"""Where a text's sentences start and end."""

from sentencex import get_sentence_boundaries

Span = tuple[int, int]
"""`text[start:end]`"""

MAX_SENTENCE = 500
"""Characters. A longer run is cut at a space, since the reader stops after about this many."""


def sentence_spans(text: str) -> list[Span]:
    """Without the space around them."""
    ends: list[int] = []
    for found in get_sentence_boundaries("en", text):
        start = found["start_index"]
        # "approx. 40%": a stop before a figure is far more often an abbreviation that the library does not know.
        if ends and text[start : start + 1].isdigit() and text.endswith(". ", 0, start):
            ends.pop()
        ends.append(found["end_index"])
    spans, start = [], 0
    for end in ends:
        while start < end:
            limit = start + MAX_SENTENCE
            cut = end if end <= limit else text.rfind(" ", limit - 100, limit) + 1 or limit
            piece = text[start:cut]
            if any(map(str.isalnum, piece)):
                spans.append((cut - len(piece.lstrip()), start + len(piece.rstrip())))
            start = cut
    return spans
