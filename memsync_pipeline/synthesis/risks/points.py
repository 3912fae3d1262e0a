"""Risks: each open problem once, named and quoted in its writers' words, with its exact counts."""

import math
from collections.abc import Iterator

from memsync_pipeline.model.evidence import GRAVE, Memory, Risk
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.risks.names import marked_text, risk_name
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import Sample, in_time_order
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.wording import capitalised, clause, counted, period, quoted, times
from memsync_pipeline.text.tokens import essence

_KIND_NAMES = {"money": "financial", "outage": "reliability", "deadline": "schedule"}


def risk_points(survey: Survey, _groups: list[Group]) -> Iterator[Point]:
    sample, names = survey.sample, set[str]()
    for risk in sample.evidence.risks:
        cited = [memory for key in risk.memory_ids if (memory := sample.by_id.get(key)) and "risk" in memory.analysis]
        if cited:
            # Two risks under one name would read as a repeat, so another of its memories may lead.
            lead = next((memory for memory in cited if risk_name(memory).casefold() not in names), cited[0])
            cited.sort(key=lambda memory: memory is not lead)
            names.add(risk_name(lead).casefold())
            # Too few who may leave would be singled out by their count.
            yield _point(
                sample, risk if risk.leaving_users >= sample.min_users else risk._replace(leaving_users=0), cited
            )


def risk_details(risk: Risk) -> dict[str, object]:
    return {
        "category": risk.kind,
        "risk_id": risk.risk_id,
        "severity": round(risk.severity, 2),
        "leaving_user_count": risk.leaving_users,
    }


def _point(sample: Sample, risk: Risk, cited: list[Memory]) -> Point:
    lead, *rest = cited
    quotes = {memory.memory_id: risk_quote(memory) for memory in cited}
    text = f"{quoted(quotes[lead.memory_id], lead)}."
    for other in rest:
        if essence(quotes[other.memory_id]) != essence(quotes[lead.memory_id]):
            is_later = other.user_id == lead.user_id and in_time_order(other)[0].date() > in_time_order(lead)[0].date()
            text += f" {'Later' if is_later else 'Also'}: {quoted(quotes[other.memory_id], other)}."
            break

    heading = capitalised(f"{_KIND_NAMES.get(risk.kind, risk.kind)} risk")
    shared = next((phrase for phrase, users in risk.phrases.items() if users >= sample.min_users), "")
    name = risk_name(lead)
    raised = risk.raised + sum(memory.duplicate_count for memory in cited)
    recalled = sum(memory.recall_count for memory in cited)
    extent = _extent(sample, risk, raised, recalled if len(cited) == risk.raised else 0)
    strength = max(memory.analysis["risk"]["strength"] for memory in cited)
    doubt = 0.5 * (1 - strength) + 0.2 * (1 - lead.analysis["risk"]["clarity"])
    return Point(
        "risk",
        (risk.risk_id,),
        capitalised(name),
        f"{text} {extent}",
        list(quotes),
        confidence=min(0.95, 0.4 + 0.45 * strength + 0.05 * math.log2(raised)),
        rationale="The reader found an open problem of the owner's, which no later memory of theirs resolves.",
        topic_id=lead.topic_id,
        total=risk.total,
        strength=risk.priority - doubt + 0.05 * min(recalled, 3),
        unquoted=(f"{heading}: {shared}" if shared else heading, extent),
        quotes=quotes,
        details=risk_details(risk),
        name=f"“{name}”",
    )


def risk_quote(memory: Memory) -> str:
    mark = memory.analysis["risk"]
    return clause(marked_text(memory), mark["span"], mark["cue"])


def _extent(sample: Sample, risk: Risk, raised: int, recalled: int) -> str:
    size, total = sample.size, risk.total
    text = f"Raised {times(raised)}"
    if size.users > 1:
        text += f" by {total.users:,} of {counted(size.users, 'user')}"
    if total.first_day and total.last_day and total.first_day != total.last_day:
        text += f" {period(total.first_day, total.last_day)}"
    if recalled:
        text += f" and recalled {times(recalled)}"
    # One document cannot be expected to resolve its own risks.
    text += ", with no sign that it is resolved." if size.first_day != size.last_day else "."
    if risk.leaving_users and size.users > 1:
        text += f" {counted(risk.leaving_users, 'user')} may leave over it."
    return f"Grave. {text}" if risk.severity >= GRAVE and total.users == 1 else text
