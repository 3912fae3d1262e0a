"""Have the models read memories, sentence by sentence, at a bounded cost for each memory."""

from collections.abc import Sequence
from typing import NamedTuple

from memsync_pipeline.model.evidence import MemoryText
from memsync_pipeline.text.cleaning import clean
from memsync_pipeline.text.language import is_english
from memsync_pipeline.text.reader import Reader, Reading, first_pass
from memsync_pipeline.text.sentences import sentence_spans

MAX_CHARACTERS = 20_000
MAX_SENTENCES = 150
MAX_KEY_POINTS = 10
"""The first pass reads this much of a memory."""
READ_CLOSELY = 6
"""Of those sentences, the reader takes the ones that are likeliest to matter."""


class Sentence(NamedTuple):
    text: str
    """Masked, and with links, handles and markup blanked."""
    start: int
    key_point: int | None
    reading: Reading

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
    chosen = [_worth_reading(own or (), rough) if reader is not first_pass() else [] for own in pieces]
    texts = list(dict.fromkeys(text for own in chosen for text in own))
    close = dict(zip(texts, reader.read(texts), strict=True))

    def sentence(piece: _Piece, read_closely: list[str]) -> Sentence:
        reading = (close if piece.text in read_closely else rough)[piece.text]
        if read_closely and piece.text not in read_closely:
            # The first pass alone would raise a false alarm in most long texts.
            reading = reading._replace(labels=reading.labels - {"risk", "leaving", "passing", "over"})
        return Sentence(*piece, reading)

    return [
        None if own is None else [sentence(piece, read_closely) for piece in own]
        for own, read_closely in zip(pieces, chosen, strict=True)
    ]


def _worth_reading(pieces: Sequence[_Piece], rough: dict[str, Reading]) -> list[str]:
    gated = [piece.text for piece in pieces if rough[piece.text].may_matter]
    gated.sort(key=lambda text: -rough[text].gate - rough[text].probabilities["risk"] * (1 + rough[text].severity))
    return gated[:READ_CLOSELY]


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
