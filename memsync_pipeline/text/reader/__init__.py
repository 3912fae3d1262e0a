"""What sentences and pairs of memories mean, by two trained models with one interface. See docs/model-card.md."""

from collections.abc import Sequence

from memsync_pipeline.text.reader.base_model import has_base_model, pull_base_model
from memsync_pipeline.text.reader.first_pass import FirstPass, first_pass
from memsync_pipeline.text.reader.reading import (
    KINDS,
    LABELS,
    RELATIONS,
    PairReading,
    Reader,
    Reading,
    Span,
)
from memsync_pipeline.text.reader.transformer import load_reader, reader_identity

__all__ = [
    "KINDS",
    "LABELS",
    "RELATIONS",
    "FirstPass",
    "PairReading",
    "Reader",
    "Reading",
    "Span",
    "first_pass",
    "has_base_model",
    "load_reader",
    "pull_base_model",
    "read_gated",
    "reader_identity",
]


def read_gated(sentences: Sequence[str], reader: Reader) -> list[Reading]:
    """The first pass reads every sentence, and `reader` reads again those that may matter."""
    readings = first_pass().read(sentences)
    if reader is not first_pass():
        places = [place for place, reading in enumerate(readings) if reading.may_matter]
        for place, reading in zip(places, reader.read([sentences[place] for place in places]), strict=True):
            readings[place] = reading
    return readings
