"""Skepticism points: what is doubtful in a group of memories, and why."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.facts.revisions import FIGURE, SCAN_LENGTH, SENTENCE, Conflict, has_amount
from memsync_pipeline.synthesis.profiles import Profile
from memsync_pipeline.synthesis.risks.troubles import subject_of
from memsync_pipeline.synthesis.risks.worries import Mention, gather, mention, says_the_same
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import count_of
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.titles import mid_sentence
from memsync_pipeline.synthesis.wording import clause, clip, counted, quoted, times

UNSETTLED_AFTER = 3
"""Revisions of one memory."""
MAX_CANDIDATES = 30


class Reason(NamedTuple):
    heading: str
    why: str
    """Completes a sentence whose subject is the quote."""
    weight: float
    limit: int
    names_its_cue: bool = False
    """The doubtful word itself makes the best title."""


REASONS = {
    "projection": Reason("Projection stated as fact", "states as certain something that has not happened yet", 1.0, 4),
    "guidance": Reason("Forecast, not a result", "is an expectation, which no result has confirmed", 0.85, 3),
    "superlative": Reason("Unproven superlative", "claims a rank or an absolute with no comparison", 1.0, 4, True),
    "unsourced_figure": Reason("Figure without a source", "gives a figure but not where it comes from", 1.0, 3, True),
    "praise": Reason("Praise without evidence", "is praise with no figure or source behind it", 0.9, 3, True),
    "promise": Reason("Promised, not delivered", "describes something that is still to be done", 0.6, 1),
    "hedge": Reason("Hedged claim", "is hedged, so it cannot be relied on until it is confirmed", 0.6, 2),
}

_EXPECTS = re.compile(
    r"\b(?:expect|anticipat|believ|we project|projected|forecast|estimat|guidance|targeting"
    r"|plans? to|aims? to|hope|should)",
    re.IGNORECASE,
)
_SOURCE = re.compile(
    r"according to|source|report|survey|stud(?:y|ies)|audit|measured|benchmark|https?:|\[\d", re.IGNORECASE
)
_MARKET = re.compile(
    r"\b(?:market|users|customers|people|growth|revenue|savings?|faster|cheaper|industry|worth)\b", re.IGNORECASE
)
_PROMISE = re.compile(r"\b[Ww]e(?: will|'ll| (?:plan|aim|intend) to| are going to)\b")


def skepticism_points(survey: Survey, group: Group) -> list[Point]:
    wanted = group.profile.doubts
    points = [
        _conflict(survey, conflict)
        for conflict in survey.facts.conflicts
        if "conflict" in wanted and conflict.newer.memory.content_type == group.content_type
    ]
    current = survey.standing(group.memories)
    points += [_unsettled(survey, memory) for memory in current if memory.update_count >= UNSETTLED_AFTER]

    by_reason: dict[str, list[Mention]] = {}
    for memory, doubt in _strongest_doubts(current, group.profile):
        by_reason.setdefault(doubt["reason"], []).append(mention(survey.sample, memory, doubt))
    for reason, mentions in by_reason.items():
        sets = gather(mentions, partial(_same_doubt, reason))
        sets.sort(
            key=lambda members: (len({m.memory.user_id for m in members}), max(m.strength for m in members)),
            reverse=True,
        )
        # Each further point with the same reason tells the reader less.
        shown = enumerate(sets[: REASONS[reason].limit])
        points += [_doubt(survey, reason, members, 0.85**position) for position, members in shown]
    return points


def _strongest_doubts(memories: list[Memory], profile: Profile) -> list[tuple[Memory, dict[str, Any]]]:
    # Outside pitches and reports "will" mostly states a plan or a design, so a forecast needs a figure to count.
    needs_figure = profile.lead not in ("skepticism", "confidence_levels")
    found = []
    looks_further = "unsourced_figure" in profile.doubts or "promise" in profile.doubts
    for memory in memories:
        doubts = memory.analysis.get("doubts", ())
        spans: list[list[int]] = []
        for doubt in (*doubts, *_further_doubts(memory, profile.doubts)) if looks_further else doubts:
            start, end = doubt["span"]
            # One clause makes one point, whatever else is wrong with it.
            if doubt["reason"] not in profile.doubts or any(start < other[1] and other[0] < end for other in spans):
                continue
            if doubt["reason"] == "hedge" and profile.lead == "confidence_levels" and not _is_outlook(memory):
                continue
            if doubt["reason"] == "projection":
                if has_amount(memory.text[start:end]):
                    doubt = doubt | {"strength": min(1.0, doubt["strength"] + 0.1)}
                elif needs_figure:
                    continue
                if _EXPECTS.search(memory.text, max(0, start - 20), end):
                    doubt = doubt | {"reason": "guidance"}
            spans.append(doubt["span"])
            found.append((memory, doubt))
    return sorted(found, key=lambda pair: -pair[1]["strength"] * REASONS[pair[1]["reason"]].weight)[:MAX_CANDIDATES]


def _is_outlook(memory: Memory) -> bool:
    """A report hedges all the time; it matters where the subject is a forecast or a figure."""
    return "forward_looking" in memory.signals or has_amount(memory.text)


def _further_doubts(memory: Memory, wanted: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    """Doubts that only some profiles raise, in the form that enrichment gives the others."""
    figures = "unsourced_figure" in wanted and has_amount(memory.text) and not _SOURCE.search(memory.text)
    promises = "promise" in wanted and "forward_looking" in memory.signals
    if not memory.assessed or not (figures or promises):
        return
    for sentence in SENTENCE.finditer(memory.text, 0, SCAN_LENGTH):
        if figures and _MARKET.search(sentence[0]):
            for figure in FIGURE.finditer(memory.text, *sentence.span()):
                if figure["scale"] or figure["percent"]:
                    cue = figure.start(), max(figure.end("scale"), figure.end("percent"))
                    reason = "projection" if _EXPECTS.search(sentence[0]) else "unsourced_figure"
                    yield {"reason": reason, "span": sentence.span(), "cue": cue, "strength": 0.7}
                    figures = False
                    break
        if promises and (promise := _PROMISE.search(memory.text, *sentence.span())):
            yield {"reason": "promise", "span": sentence.span(), "cue": promise.span(), "strength": 0.5}
            promises = False


def _cue(mention: Mention) -> str:
    return mention.memory.text[mention.cue[0] : mention.cue[1]]


def _boast(mention: Mention) -> str:
    return _cue(mention).lower().removesuffix("ly")


def _same_doubt(reason: str, first: Mention, second: Mention) -> bool:
    """Near-duplicates, the same boast twice, or two users making the same kind of claim about one topic."""
    one, other = first.memory, second.memory
    if REASONS[reason].names_its_cue and _boast(first) == _boast(second):
        return True
    return says_the_same(first, second) or (one.user_id != other.user_id and one.topic_id == other.topic_id is not None)


def _doubt(survey: Survey, reason: str, mentions: list[Mention], novelty: float) -> Point:
    heading, why, weight, _, names_its_cue = REASONS[reason]
    oldest = mentions[0].memory
    mentions = sorted(mentions, key=lambda mention: -mention.strength)
    lead = mentions[0]
    quotes = {mention.memory.memory_id: clause(mention.memory, mention.span, mention.cue) for mention in mentions[:4]}
    total = count_of(mention.memory for mention in mentions)
    text = f"{quoted(quotes[lead.memory.memory_id], lead.memory)} {why}."
    if total.users > 1:
        text += f" {total.users:,} users make claims like it."
    elif total.n > 1:
        text += f" {total.n:,} memories make claims like it."
    cue = _cue(lead)
    subject = None if names_its_cue and cue else subject_of(lead)
    about = subject.text if subject else f"“{clip(cue, 40)}”" if cue else ""
    topic = lead.memory.topic_id
    return Point(
        "skepticism",
        (reason, oldest.memory_id),
        f"{heading}: {about}" if about else heading,
        text,
        list(quotes),
        confidence=0.85 * lead.strength,
        rationale=f"The wording of a clause: it {why}.",
        topic_id=topic,
        total=total,
        strength=(lead.strength + 0.2 * lead.memory.importance) * weight * novelty,
        unquoted=(
            f"{heading}: {survey.titles.name(topic)}" if topic and survey.sample.min_users > 1 else heading,
            f"Each of {counted(total.users, 'user')} makes a statement that {why}.",
        ),
        quotes=quotes,
        details={"category": reason},
    )


def _conflict(survey: Survey, conflict: Conflict) -> Point:
    older, newer = conflict
    heading = "Conflicting dates" if newer.unit == "date" else "Conflicting figures"
    phrases = survey.sample.passage(newer.sentence, newer.memory).phrases()
    weights = Counter(
        {
            key: phrase.weight * (1 + key.count(" "))
            for key, phrase in phrases.items()
            if older.subject.issuperset(key.split())
        }
    )
    about = "".join(f": {mid_sentence(phrases[key], newer.memory)}" for key, _ in weights.most_common(1))
    clash = f"{quoted(clip(older.sentence), older.memory)} and {quoted(clip(newer.sentence), newer.memory)} disagree"
    return Point(
        "skepticism",
        ("conflict", newer.unit, older.memory.memory_id),
        heading + about,
        f"{clash}: {older.shown} against {newer.shown}. Neither says that it corrects the other.",
        [newer.memory.memory_id, older.memory.memory_id],
        confidence=0.75,
        rationale="Two memories give different values for what their words describe as the same thing.",
        topic_id=newer.memory.topic_id,
        strength=1.5,
        unquoted=(heading, "Users give different values for the same thing."),
        quotes={claim.memory.memory_id: clip(claim.sentence) for claim in conflict},
        details={"category": "conflict"},
        name=f"{clash}.",
    )


def _unsettled(survey: Survey, memory: Memory) -> Point:
    return Point(
        "skepticism",
        ("unsettled", memory.memory_id),
        f"Often revised: {survey.titles.name(memory.topic_id)}" if memory.topic_id else "Often revised",
        f"{quoted(clip(memory.text), memory)} has been revised {times(memory.update_count)}, so it may change again.",
        [memory.memory_id],
        confidence=0.6,
        rationale="The events show repeated updates to one memory.",
        topic_id=memory.topic_id,
        strength=0.4 + 0.05 * min(memory.update_count, 8),
        details={"category": "unsettled"},
    )
