"""Risks: each open problem once, named and quoted in its writers' words, with its exact counts."""

import math
import re
from collections.abc import Iterator

from memsync_pipeline.model.evidence import GRAVE, Memory, Risk
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import Sample, in_time_order
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.wording import capitalised, clause, counted, period, quoted, times
from memsync_pipeline.text.masking import mask
from memsync_pipeline.text.tokens import essence, words

_KIND_NAMES = {"money": "financial", "outage": "reliability", "deadline": "schedule"}
NAME_WORDS = 10
_JOINERS = frozenset(("and", "or", "but", "because"))
_CLAUSE = re.compile(r"(?:(?![,;:.!?](?:\s|$)| [—–(-]|[—–…\n]).)*")


def risk_points(survey: Survey, _groups: list[Group]) -> Iterator[Point]:
    sample = survey.sample
    for risk in sample.evidence.risks:
        cited = [memory for key in risk.memory_ids if (memory := sample.by_id.get(key)) and "risk" in memory.analysis]
        if cited:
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
        strength=risk.priority + 0.5 * (strength - 1) + 0.05 * min(recalled, 3),
        unquoted=(f"{heading}: {shared}" if shared else heading, extent),
        quotes=quotes,
        details=risk_details(risk),
        name=f"“{name}”",
    )


def risk_quote(memory: Memory) -> str:
    mark = memory.analysis["risk"]
    return clause(
        memory.key_points[mark["key_point"]] if "key_point" in mark else memory.text, mark["span"], mark["cue"]
    )


def risk_name(memory: Memory) -> str:
    mark = memory.analysis["risk"]
    trouble, subject = mark["trouble"], mark["subject"]
    # Not every caller has masked it, and the marks index the masked text.
    text = mask(memory.key_points[mark["key_point"]] if "key_point" in mark else memory.text)
    (start, end), (first, last) = mark["span"], mark["cue"]
    if subject and set(words(trouble)) <= set(words(subject)):
        # A thing alone names no problem. The rest of its clause says what is wrong with it.
        rest = "".join(_CLAUSE.findall(text, last, end)[:1])
        parts = f"{trouble}{rest}".split()
        return " ".join(parts[:NAME_WORDS]) + "…" * (len(parts) > NAME_WORDS)
    if not subject or not set(words(subject)).isdisjoint(words(trouble)):
        return trouble
    # "Not working" alone does not say what is. A subject just before it does; one further off may be another matter.
    _, is_before, between = text[start:first].rpartition(subject)
    is_its_subject = is_before and len(between.split()) <= 3
    if is_its_subject and _CLAUSE.fullmatch(between) and not _JOINERS.intersection(between.split()):
        return " ".join(f"{subject}{between}{trouble}".split())
    return f"{subject}: {trouble}" if is_its_subject or " " not in trouble else trouble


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
