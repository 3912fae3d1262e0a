"""The synthesiser that needs no model. The same evidence always gives the same snapshot."""

from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.synthesis import Synthesis
from memsync_pipeline.settings import Settings
from memsync_pipeline.synthesis.assembly import assemble
from memsync_pipeline.synthesis.drafts import BUILTIN, Draft
from memsync_pipeline.synthesis.profiles import load_profiles
from memsync_pipeline.synthesis.risks.points import risk_points
from memsync_pipeline.synthesis.routing import Group, route
from memsync_pipeline.synthesis.skepticism.points import skepticism_points
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.points import theme, theme_topics


class BuiltinSynthesiser:
    concurrency = 1

    def __init__(self, settings: Settings) -> None:
        self._profiles = load_profiles(settings.home)
        self._min_users = settings.min_users

    def synthesise(self, evidence: Evidence) -> Synthesis:
        survey = Survey(evidence, self._min_users)
        drafts = draft_groups(survey, route(evidence, self._profiles))
        return assemble(evidence, drafts, min_users=self._min_users, synthesiser=BUILTIN, survey=survey)


def draft_groups(survey: Survey, groups: list[Group]) -> list[Draft]:
    """A draft for each group. A topic or a risk that spans content types goes to the one that holds most of it."""
    sample = survey.sample
    drafts = {group.content_type: Draft(group, skepticism_points(survey, group)) for group in groups}
    for topic in theme_topics(survey):
        types = [memory.content_type for memory in sample.by_topic[topic]]
        if draft := drafts.get(max(dict.fromkeys(types), key=types.count)):
            draft.points.append(theme(survey, topic, draft.group.profile))
    for risk in risk_points(survey):
        if draft := drafts.get(sample.by_id[risk.memory_ids[0]].content_type):
            draft.points.append(risk)
    return list(drafts.values())
