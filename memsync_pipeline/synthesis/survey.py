"""Everything that is worked out once for a whole sample, because it crosses content types."""

from collections.abc import Iterable, Iterator
from pkgutil import resolve_name

from memsync_pipeline.model.evidence import Evidence, Memory
from memsync_pipeline.model.snapshot import INSIGHT_KINDS
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.facts import Facts
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import Sample
from memsync_pipeline.synthesis.themes.attention import find_focus
from memsync_pipeline.synthesis.themes.titles import Titles


class Survey:
    def __init__(self, evidence: Evidence, min_users: int = 1) -> None:
        self.sample = Sample(evidence, min_users)
        self.titles = Titles(self.sample)
        self.facts = Facts(self.sample)
        self.focus = find_focus(self.sample, self.titles, self.facts)

    def points(self, groups: list[Group], *, by_model: bool) -> Iterator[Point]:
        """What the built-in writers say, of the kinds that a language model can write or of the others."""
        for kind in INSIGHT_KINDS.values():
            if kind.by_model == by_model:
                yield from resolve_name(f"memsync_pipeline.synthesis.{kind.writer}")(self, groups)

    def standing(self, memories: Iterable[Memory]) -> list[Memory]:
        """Those that say something of substance and have not been replaced."""
        return [
            memory
            for memory in memories
            if "boilerplate" not in memory.signals
            and memory.memory_id not in self.facts.replaced
            and memory.topic_id not in self.sample.mostly_boilerplate
        ]
