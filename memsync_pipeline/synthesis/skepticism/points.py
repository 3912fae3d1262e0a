"""Skepticism points: what is doubtful in a group of memories, and why."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memsync_pipeline.model.analysis import Doubt
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.facts import Conflict, stated
from memsync_pipeline.synthesis.profiles import Profile
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import count_of, in_time_order
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.wording import clip, counted, marked, quoted, times
from memsync_pipeline.text.figures import AMOUNT, DATE, differing_figures
from memsync_pipeline.text.tokens import essence

UNSETTLED_AFTER = 3
"""Revisions of one memory."""
CITED = 4


class Reason(NamedTuple):
    heading: str
    why: str
    """Completes a sentence whose subject is the quote."""
    weight: float
    limit: int


REASONS = {
    "projection": Reason("Projected figure", "gives a figure for something that has not happened yet", 1.0, 4),
    "guidance": Reason("Forecast, not a result", "is an expectation, which no result has confirmed", 0.85, 3),
    "superlative": Reason("Unproven superlative", "claims a rank or an absolute with no comparison", 1.0, 4),
    "unsourced_figure": Reason("Figure without a source", "gives a figure but not where it comes from", 1.0, 3),
    "praise": Reason("Praise without evidence", "is praise with no figure or source behind it", 0.9, 3),
    "promise": Reason("Promised, not delivered", "describes something that is still to be done", 0.6, 1),
    "hedge": Reason("Hedged claim", "is hedged, so it cannot be relied on until it is confirmed", 0.6, 2),
}


class _Claim(NamedTuple):
    memory: Memory
    doubt: Doubt


def skepticism_points(survey: Survey, groups: list[Group]) -> list[Point]:
    return [point for group in groups for point in _points(survey, group)]


def _points(survey: Survey, group: Group) -> list[Point]:
    points = [
        _conflict(conflict)
        for conflict in survey.facts.conflicts
        if "conflict" in group.profile.doubts and conflict.newer.content_type == group.content_type
    ]
    current = survey.standing(group.memories)
    points += [_unsettled(survey, memory) for memory in current if memory.update_count >= UNSETTLED_AFTER]

    # Claims of one kind about one subject make one point.
    by_reason: dict[str, dict[str, list[_Claim]]] = defaultdict(lambda: defaultdict(list))
    for memory in sorted(current, key=in_time_order):
        for reason, doubt in _doubts(memory, group.profile):
            about = essence(doubt["subject"] or marked(memory, doubt))
            by_reason[reason][about].append(_Claim(memory, doubt))
    for reason, by_subject in by_reason.items():
        leading = sorted(by_subject.values(), key=_weight, reverse=True)[: REASONS[reason].limit]
        # Each further point with the same reason tells the reader less.
        points += [_doubt(reason, claims, 0.85**position) for position, claims in enumerate(leading)]
    return points


def _weight(claims: list[_Claim]) -> tuple[int, float]:
    return len({claim.memory.user_id for claim in claims}), max(claim.doubt["strength"] for claim in claims)


def _doubts(memory: Memory, profile: Profile) -> Iterator[tuple[str, Doubt]]:
    is_report = profile.lead == "confidence_levels"
    spans = []
    for doubt in memory.analysis.get("doubts", ()):
        reason = doubt["reason"]
        # One sentence makes one point, whatever else is wrong with it.
        if reason not in profile.doubts or doubt["span"] in spans:
            continue
        # People hedge all the time; it matters where the subject is a forecast or a figure.
        if reason == "hedge" and not ("forward_looking" in memory.signals or AMOUNT.search(marked(memory, doubt))):
            continue
        spans.append(doubt["span"])
        yield "guidance" if reason == "projection" and is_report else reason, doubt


def _doubt(reason: str, claims: list[_Claim], novelty: float) -> Point:
    heading, why, weight, _ = REASONS[reason]
    oldest = claims[0].memory
    claims = sorted(claims, key=lambda claim: -claim.doubt["strength"])
    lead, doubt = claims[0]
    quotes = {claim.memory.memory_id: marked(*claim) for claim in claims[:CITED]}
    total = count_of(claim.memory for claim in claims)
    text = f"{quoted(quotes[lead.memory_id], lead)} {why}."
    if total.users > 1:
        text += f" {total.users:,} users make claims like it."
    elif total.n > 1:
        text += f" {total.n:,} memories make claims like it."
    title = f"{heading}: {doubt['subject']}" if doubt["subject"] else heading
    return Point(
        "skepticism",
        (reason, oldest.memory_id),
        title,
        text,
        list(quotes),
        confidence=0.85 * doubt["strength"],
        rationale=f"The wording of a sentence: it {why}.",
        topic_id=lead.topic_id,
        total=total,
        strength=(doubt["strength"] + 0.2 * lead.importance) * weight * novelty,
        # Every one of these users wrote the subject.
        unquoted=(title, f"Each of {counted(total.users, 'user')} makes a statement that {why}."),
        quotes=quotes,
        details={"category": reason},
    )


def _conflict(conflict: Conflict) -> Point:
    older, newer = conflict
    quotes = {memory.memory_id: stated(memory) for memory in (newer, older)}
    first, second = quotes[older.memory_id], quotes[newer.memory_id]
    figures = differing_figures(first, second)
    heading = "Conflicting dates" if figures and DATE.fullmatch(figures[1]) else "Conflicting figures"
    subjects = newer.analysis.get("subjects", ())
    clash = f"{quoted(first, older)} and {quoted(second, newer)} disagree"
    against = f": {figures[0]} against {figures[1]}" if figures else ""
    return Point(
        "skepticism",
        ("conflict", older.memory_id),
        f"{heading}: {subjects[0]}" if subjects else heading,
        f"{clash}{against}. Neither says that it corrects the other.",
        list(quotes),
        confidence=0.75,
        rationale="The reader found that two memories give different values for one thing.",
        topic_id=newer.topic_id,
        strength=1.5,
        quotes=quotes,
        details={"category": "conflict"},
        name=f"{clash}.",
    )


def _unsettled(survey: Survey, memory: Memory) -> Point:
    return Point(
        "skepticism",
        ("unsettled", memory.memory_id),
        f"Often revised: {title}" if (title := survey.titles.in_prose(memory.topic_id)) else "Often revised",
        f"{quoted(clip(memory.text), memory)} has been revised {times(memory.update_count)}, so it may change again.",
        [memory.memory_id],
        confidence=0.6,
        rationale="The events show repeated updates to one memory.",
        topic_id=memory.topic_id,
        strength=0.4 + 0.05 * min(memory.update_count, 8),
        details={"category": "unsettled"},
    )
