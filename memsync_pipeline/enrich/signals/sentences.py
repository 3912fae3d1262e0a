"""Have the models read memories, sentence by sentence, at a bounded cost for each memory."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from memsync_pipeline.model.evidence import MemoryText
from memsync_pipeline.model.why.meta import OTHER_TURNS
from memsync_pipeline.text.cleaning import clean
from memsync_pipeline.text.figures import AMOUNT, DATE
from memsync_pipeline.text.language import is_english
from memsync_pipeline.text.reader import Reader, Reading, first_pass
from memsync_pipeline.text.sentences import sentence_spans

MAX_CHARACTERS = 20_000
MAX_SENTENCES = 150
MAX_KEY_POINTS = 10
"""The first pass reads this much of a memory."""
SHORT_MEMORY = 200
"""Characters up to which a memory is read and compared whole, rather than by its most telling sentences."""
MORE_READ, MOST_READ = 0.1, 1000
"""The reader takes `SHORT_MEMORY` characters and this share of the rest, at most this many, the likeliest first."""
_MAY_END = 0.15


class Sentence(NamedTuple):
    text: str
    """Masked, and with links, handles and markup blanked."""
    start: int
    key_point: int | None
    reading: Reading
    is_read_closely: bool
    """Whether the gate let it through."""

    @property
    def span(self) -> list[int]:
        return [self.start, self.start + len(self.text)]

    def has(self, label: str) -> bool:
        return label in self.reading.labels

    def chance(self, *labels: str) -> float:
        return max(map(self.reading.probabilities.__getitem__, labels))

    def words(self, span: tuple[int, int]) -> str:
        return " ".join(self.text[span[0] : span[1]].split())

    @property
    def subjects(self) -> list[str]:
        return list(map(self.words, self.reading.subjects))


class _Piece(NamedTuple):
    text: str
    start: int
    key_point: int | None


def read_sentences(memories: Sequence[MemoryText], reader: Reader) -> list[list[Sentence] | None]:
    """None for a memory that is not in English."""
    pieces = list(map(_pieces, memories))
    texts = list(dict.fromkeys(piece.text for own in pieces for piece in own or ()))
    rough = dict(zip(texts, first_pass().read(texts), strict=True))
    chosen = [_worth_reading(own or (), rough, memory) for own, memory in zip(pieces, memories, strict=True)]
    texts = list(dict.fromkeys(text for own in chosen for text in own))
    close = rough if reader is first_pass() else dict(zip(texts, reader.read(texts), strict=True))

    def sentence(piece: _Piece, read_closely: list[str]) -> Sentence:
        if piece.text in read_closely:
            return Sentence(*piece, close[piece.text], is_read_closely=True)
        # The first pass alone would raise a false alarm in most long texts.
        labels = rough[piece.text].labels - {"risk", "leaving", "passing", "over"}
        return Sentence(*piece, rough[piece.text]._replace(labels=labels), is_read_closely=False)

    return [
        None if own is None else [sentence(piece, read_closely) for piece in own]
        for own, read_closely in zip(pieces, chosen, strict=True)
    ]


def start_of_other_turns(memory: MemoryText) -> int:
    return len(memory.text.partition(OTHER_TURNS)[0])


def _worth_reading(pieces: Sequence[_Piece], rough: dict[str, Reading], memory: MemoryText) -> list[str]:
    def promise(text: str) -> float:
        chances = rough[text].probabilities
        other = max(chances["over"], chances["standing"], chances["decision"], chances["private"] / 2)
        return max(chances["risk"] * (1 + rough[text].severity) + 2 * chances["leaving"], other)

    # Others' turns are no risks or facts of the owner's, so they must not use up the room.
    others_from = start_of_other_turns(memory)
    pieces = [piece for piece in pieces if piece.start < others_from]
    length = sum(len(piece.text) for piece in pieces)
    gated = [
        piece.text
        for piece in pieces
        # A note's figure may disagree with another's, whatever else it says.
        if rough[piece.text].may_matter
        or (length <= SHORT_MEMORY / 2 and (AMOUNT.search(piece.text) or DATE.search(piece.text)))
    ]
    chosen, room = [], min(SHORT_MEMORY + MORE_READ * length, MOST_READ)
    for text in sorted(dict.fromkeys(gated), key=promise, reverse=True):
        if room >= len(text) / 2:
            chosen.append(text)
            room -= len(text)
    chosen = chosen or gated[:1]
    # However long the trouble's sentence, a later one that may end it is read too.
    later = dropwhile(lambda text: text not in chosen, gated)
    ending = max(later, key=lambda text: rough[text].probabilities["over"], default=None)
    return [*chosen, ending] if ending and rough[ending].probabilities["over"] >= _MAY_END else chosen


def _pieces(memory: MemoryText) -> list[_Piece] | None:
    text = clean(memory.text[:MAX_CHARACTERS])
    if not is_english(text):
        return None
    # In "Storage failure: owned by the platform team", an entity's name heads the statement and is no part of it.
    heading = next((len(name) + 2 for name in memory.entities if text.startswith(f"{name}: ")), 0)
    spans = [(heading + start, heading + end) for start, end in sentence_spans(text[heading:])]
    pieces = [_Piece(text[start:end], start, None) for start, end in spans[:MAX_SENTENCES]]
    points = (clean(point[:500]) for point in memory.key_points[:MAX_KEY_POINTS])
    return pieces + [_Piece(point, 0, number) for number, point in enumerate(points) if point.strip()]
