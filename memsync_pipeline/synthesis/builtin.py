"""The synthesiser that needs no model. The same evidence always gives the same snapshot."""

from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.synthesis import Synthesis
from memsync_pipeline.settings import Settings
from memsync_pipeline.synthesis.assembly import assemble
from memsync_pipeline.synthesis.drafts import BUILTIN, Draft
from memsync_pipeline.synthesis.profiles import load_profiles
from memsync_pipeline.synthesis.routing import Group, route
from memsync_pipeline.synthesis.survey import Survey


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
    """A draft for each group. A point goes to the group of the memory that it cites first."""
    drafts = {group.content_type: Draft(group, []) for group in groups}
    for point in survey.points(groups, by_model=True):
        if draft := drafts.get(survey.sample.by_id[point.memory_ids[0]].content_type):
            draft.points.append(point)
    return list(drafts.values())
