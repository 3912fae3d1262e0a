"""Everything that is worked out once for a whole sample, because it crosses content types."""

from collections.abc import Iterable

from memsync_pipeline.model.evidence import Evidence, Memory
from memsync_pipeline.synthesis.facts import Facts
from memsync_pipeline.synthesis.sample import Sample
from memsync_pipeline.synthesis.themes.attention import find_focus
from memsync_pipeline.synthesis.themes.titles import Titles


class Survey:
    def __init__(self, evidence: Evidence, min_users: int = 1) -> None:
        self.sample = Sample(evidence, min_users)
        self.titles = Titles(self.sample)
        self.facts = Facts(self.sample)
        self.focus = find_focus(self.sample, self.titles, self.facts)

    def standing(self, memories: Iterable[Memory]) -> list[Memory]:
        """Those that say something of substance and have not been replaced."""
        return [
            memory
            for memory in memories
            if "boilerplate" not in memory.signals
            and memory.memory_id not in self.facts.replaced
            and memory.topic_id not in self.sample.mostly_boilerplate
        ]
