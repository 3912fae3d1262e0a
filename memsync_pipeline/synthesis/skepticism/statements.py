"""For reports: separates what is reported, guided and hedged, and says how far each can be trusted."""

from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.snapshot import ConfidenceLevel, StatementClass, Statements
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.wording import QUOTE_LENGTH, clip, quoted
from memsync_pipeline.text.figures import AMOUNT

CITED_PER_CLASS = 3
LEVELS: dict[StatementClass, tuple[ConfidenceLevel, float]] = {
    "reported": ("high", 0.9),
    "guided": ("medium", 0.6),
    "hedged": ("low", 0.3),
}


def statements(survey: Survey, groups: list[Group]) -> list[Statements]:
    """The leading statements of each class, in the groups whose profile puts confidence levels first."""
    reports = (group for group in groups if group.profile.lead == "confidence_levels")
    memories = survey.standing(memory for group in reports for memory in group.memories)
    found = []
    for name, (level, confidence) in LEVELS.items():
        members = [memory for memory in memories if memory.analysis.get("statement") == name and _is_material(memory)]
        if members:
            first, *rest = sorted(members, key=_news_value, reverse=True)[:CITED_PER_CLASS]
            cited = [first, *rest]
            size = survey.sample.size
            quote = quoted(clip(cited[0].text), cited[0] if size.first_day != size.last_day else None)
            found.append(
                Statements(
                    statement=name,
                    confidence_level=level,
                    confidence=confidence,
                    text=f"{name.capitalize()}, so {level} confidence: {quote}.",
                    memory_ids=[memory.memory_id for memory in cited],
                    sampled_count=len(members),
                )
            )
    return found


def _is_material(memory: Memory) -> bool:
    """Speech is full of "maybe" and "I think"; a statement counts if it bears on results or prospects."""
    return bool(memory.risk_kind or "forward_looking" in memory.signals or AMOUNT.search(memory.text))


def _news_value(memory: Memory) -> float:
    figures = min(2, len(AMOUNT.findall(memory.text, 0, QUOTE_LENGTH)))
    # A risk has its own list, and a long sentence quotes badly.
    drawbacks = bool(memory.risk_kind) + (len(memory.text) > QUOTE_LENGTH)
    return memory.importance + 0.3 * figures + 0.1 * ("subjects" in memory.analysis) - 0.4 * drawbacks
