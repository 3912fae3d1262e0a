"""The synthesiser that needs no model. The same evidence always gives the same snapshot."""

from memsync_pipeline.intelligence.synthesis.assembly import assemble
from memsync_pipeline.intelligence.synthesis.drafts import BUILTIN, Draft, Point
from memsync_pipeline.intelligence.synthesis.profiles import load_profiles
from memsync_pipeline.intelligence.synthesis.routing import Group, route
from memsync_pipeline.model.evidence import MEMORIES, Evidence
from memsync_pipeline.model.synthesis import Synthesis
from memsync_pipeline.settings import Settings


class BuiltinSynthesiser:
    concurrency = 1

    def __init__(self, settings: Settings) -> None:
        self._profiles = load_profiles(settings.home)
        self._min_users = settings.min_users

    def synthesise(self, evidence: Evidence) -> Synthesis:
        drafts = [draft_group(evidence, group) for group in route(evidence, self._profiles)]
        return assemble(evidence, drafts, min_users=self._min_users, synthesiser=BUILTIN)


def draft_group(evidence: Evidence, group: Group) -> Draft:
    points = []
    for memory in sorted(group.memories, key=lambda memory: (-memory.importance, -memory.memory_id)):
        topic, cited = memory.topic_id, [memory.memory_id]
        if topic and (total := evidence.totals.get((MEMORIES, topic))):
            title = evidence.topic_labels.get(topic, memory.text[:40])
            points.append(Point("theme", (topic,), title, memory.text[:200], cited, 0.5, "", topic, total, total.n))
        if memory.risk_kind:
            points.append(Point("risk", (topic, memory.risk_kind), memory.risk_kind, memory.text[:200], cited, 0.5, ""))
    return Draft(group, points)
