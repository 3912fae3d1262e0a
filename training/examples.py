"""Our labelled rows, in the format of LABELS.md, as examples. A label that a row does not give is unknown."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.text.reader.reading import CONTENT_TYPES, KINDS, LABELS, RELATIONS, Span

DATA = Path(__file__).parent / "data"
_MARK = re.compile(r"\{\{(.+?)\}\}|\[\[(.+?)\]\]")


@dataclass
class Sentence:
    text: str
    labels: dict[str, float]
    kind: str | None = None
    severity: float | None = None
    content_type: str | None = None
    trouble: Span | None = None
    subjects: list[Span] | None = None
    source: str = field(default="", compare=False)


@dataclass
class Pair:
    earlier: str
    later: str
    relation: str
    source: str = field(default="", compare=False)


def is_held_back(text: str, one_in: int = 16) -> bool:
    """Such a row calibrates the models instead of training them. Pairs go by their earlier memory."""
    return crc32(text.lower().encode()) % one_in == 0


def numbered_rows(file: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank or a comment, after its place."""
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            yield f"{file}, line {number}", line.strip()


def parse_sentence(place: str, labels: str, marked: str) -> Sentence:
    row = Sentence("", dict.fromkeys(LABELS, 0.0), subjects=[])
    for label in labels.split():
        match label.split(":"):
            case ["risk", kind, severity] if kind in KINDS and severity in list("12345"):
                row.labels["risk"], row.kind, row.severity = 1.0, kind, (int(severity) - 0.5) / 5
            case [name] if name in LABELS:
                row.labels[name] = 1.0
            case ["-"]:
                pass
            case _:
                raise InvalidInput(f"{place}: the label {label!r} is unknown. See training/LABELS.md.")
    end = 0
    for mark in _MARK.finditer(marked):
        row.text += marked[end : mark.start()]
        span = (len(row.text), len(row.text) + len(mark[0]) - 4)
        row.text, end = row.text + mark[0][2:-2], mark.end()
        if mark[1]:
            row.trouble = span
        else:
            row.subjects.append(span)
    row.text += marked[end:]
    return row


def read_sentences(files: Iterable[Path]) -> list[Sentence]:
    rows = []
    for file in sorted(files):
        content_type = None
        for place, line in numbered_rows(file):
            if line[1:-1] in CONTENT_TYPES:
                content_type = line[1:-1]
                continue
            labels, bar, marked = line.partition(" | ")
            if not bar:
                raise InvalidInput(f"{place}: expected labels, ' | ' and a text. See training/LABELS.md.")
            rows.append(parse_sentence(place, labels, marked))
            rows[-1].content_type, rows[-1].source = content_type, file.stem
    return rows


def read_pairs(files: Iterable[Path]) -> list[Pair]:
    rows = []
    for file in sorted(files):
        for place, line in numbered_rows(file):
            relation, *texts = line.split(" | ")
            if relation not in RELATIONS or len(texts) != 2:
                raise InvalidInput(f"{place}: expected a relation and two texts. See training/LABELS.md.")
            rows.append(Pair(*texts, relation, file.stem))
    return rows
