"""Hold drafted points to an analyst's corrections, whichever synthesiser wrote them."""

from dataclasses import replace

from memsync_pipeline.model.corrections import Correction
from memsync_pipeline.model.snapshot import WARNINGS
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.survey import Survey


def corrected(survey: Survey, points: list[Point]) -> list[Point]:
    """The points must have their ids. The built-in writers never see a hidden theme or a dismissed risk."""
    evidence = survey.sample.evidence
    if not evidence.corrections:
        return points
    # A stored risk is dismissed in the state of its memories.
    dismissals = [each for each in evidence.corrections if each.insight_id and not each.risk_ids]
    titles = {each.title for each in evidence.corrections}
    kept = []
    for point in points:
        if point.kind == "theme" and "theme_id" not in point.details:
            if point.topic_id in evidence.hidden_topics:
                continue
            if (title := survey.titles.name(point.topic_id)) in titles:
                point = replace(point, title=title)
        if not (_is_about_a_dismissed_risk(survey, point) or any(_dismisses(each, point) for each in dismissals)):
            kept.append(point)
    return kept


def _is_about_a_dismissed_risk(survey: Survey, point: Point) -> bool:
    """A language model reads the memories themselves. The why plane's findings have no topic."""
    states = {survey.sample.by_id[key].risk_state for key in point.memory_ids}
    return point.kind == "risk" and point.topic_id is not None and "dismissed" in states and "open" not in states


def _dismisses(dismissal: Correction, point: Point) -> bool:
    if point.kind != dismissal.kind:
        return False
    is_same = point.details["id"] == dismissal.insight_id
    if point.kind == "trend":
        # A theme's trends keep one id, and next year's spike is another.
        overlaps = point.details["current_window"]["start"] <= dismissal.last_day
        return bool(is_same and overlaps and point.details["direction"] == dismissal.direction)
    # The id of a doubt follows its oldest sampled memory, so it can come back under another.
    return is_same or (point.kind in WARNINGS and set(point.memory_ids) <= set(dismissal.memory_ids))
