"""One owner's memories in order, with their relations. They give the pairs that the reader meets in use."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.text.reader.reading import CONTENT_TYPES, RELATIONS
from training.examples import Pair, Sentence, numbered_rows, parse_sentence

_NEIGHBOURS = 3
_ALIKE = 0.5


class Timeline(NamedTuple):
    name: str
    rows: list[Sentence]
    tags: list[dict[str, str]]
    """For each row, its relation to each fact or problem that it joins; "" where it is the first."""

    def relation(self, earlier: int, later: int) -> str | None:
        """None where the tags leave it open."""
        shared = self.tags[earlier].keys() & self.tags[later].keys()
        if not shared:
            return "unrelated"
        tag = min(shared)
        own, between = self.tags[later][tag], {tags.get(tag) for tags in self.tags[earlier + 1 : later]}
        if not own or "resolves" in between or self.tags[earlier][tag] == "resolves":
            return None
        if own == "resolves":
            return own if self.rows[earlier].labels["risk"] else None
        return own if own == "replaces" or between.isdisjoint(("replaces", "conflicts")) else None


def read_timelines(files: Iterable[Path]) -> list[Timeline]:
    timelines: list[Timeline] = []
    for file in sorted(files):
        content_type = None
        for place, line in numbered_rows(file):
            if line.startswith("="):
                timelines.append(Timeline(line[1:].strip(), [], []))
            elif line[1:-1] in CONTENT_TYPES:
                content_type = line[1:-1]
            else:
                labels, bar, marked = line.partition(" | ")
                tags = {tag: relation for relation, _, tag in (word.partition("#") for word in labels.split()) if tag}
                if not (bar and timelines) or not {"", *RELATIONS}.issuperset(tags.values()):
                    raise InvalidInput(f"{place}: this is not a row of a timeline. See training/LABELS.md.")
                row = parse_sentence(place, " ".join(word for word in labels.split() if "#" not in word), marked)
                row.content_type, row.source = content_type, file.stem
                timelines[-1].rows.append(row)
                timelines[-1].tags.append(tags)
    return timelines


def timeline_pairs(timeline: Timeline, embed: Callable[[list[str]], np.ndarray]) -> Iterator[Pair]:
    """Every related pair, and the unrelated neighbours that could be mistaken for one."""
    rows = timeline.rows
    vectors = embed([row.text for row in rows])
    for later, row in enumerate(rows):
        likeness = vectors[:later] @ vectors[later]
        nearest = np.argsort(-likeness)[:_NEIGHBOURS].tolist()
        for earlier, old in enumerate(rows[:later]):
            may_change = old.labels["standing"] and (row.labels["standing"] or row.labels["decision"])
            may_end = old.labels["risk"] and (row.labels["over"] or row.labels["risk"])
            is_tempting = earlier in nearest and (may_change or may_end or likeness[earlier] >= _ALIKE)
            relation = timeline.relation(earlier, later)
            if relation and (relation != "unrelated" or is_tempting):
                yield Pair(old.text, row.text, relation, row.source)
