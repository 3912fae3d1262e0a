"""Assembles the drafts of a scope's groups into its snapshot. Every synthesiser ends here."""

from datetime import date
from itertools import chain
from typing import Any, cast

from memsync_pipeline.model.evidence import FIRST_PASS, UNASSESSED, Evidence
from memsync_pipeline.model.snapshot import (
    INSIGHT_KINDS,
    INSIGHT_LISTS,
    WARNINGS,
    CitedMemory,
    Insight,
    InsightKind,
    ProfileResult,
    SnapshotContent,
)
from memsync_pipeline.model.synthesis import GroupSynthesis, Synthesis
from memsync_pipeline.model.times import to_json
from memsync_pipeline.synthesis import confidence
from memsync_pipeline.synthesis.corrections import corrected
from memsync_pipeline.synthesis.drafts import BUILTIN, Draft, Point
from memsync_pipeline.synthesis.merging import citing, from_finding, merge, ranked
from memsync_pipeline.synthesis.risks.private_counts import add_private_counts
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import NO_TOTAL, Sample
from memsync_pipeline.synthesis.skepticism.statements import LEVELS, statements
from memsync_pipeline.synthesis.summary import Summary
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.trends.detection import why_no_trends
from memsync_pipeline.synthesis.wording import clip, counted, listed, percent

_Points = dict[InsightKind, list[Point]]
_GAPS = {
    UNASSESSED: "not assessed, being in a language other than English",
    FIRST_PASS: "read only by the first pass, which is less exact than the reader (`memsync status` says why)",
}


def assemble(
    evidence: Evidence, drafts: list[Draft], *, min_users: int, synthesiser: str, survey: Survey | None = None
) -> Synthesis:
    """Adds trends and findings to the drafts, checks citations, ranks, and scores the confidence.

    Pass the `survey` that the drafts were written from, if any, to spare making another.
    """
    survey = survey or Survey(evidence, min_users)
    sample, groups = survey.sample, [draft.group for draft in drafts]
    anonymous = sample.min_users > 1
    points, is_corrected = _shown_points(survey, drafts)
    results = {group.content_type: _profile_result(sample, group, points) for group in groups}
    by_class = [] if anonymous else statements(survey, groups)
    # A model reads languages that the signals do not cover.
    by_model = bool(drafts) and all(draft.synthesiser != BUILTIN for draft in drafts)
    unassessed = 0.0 if by_model else confidence.unassessed_share(sample)

    quotes: dict[int, str] = {}
    if not drafts:
        summary = "There are no memories."
    elif any(draft.summary for draft in drafts) and not (anonymous or is_corrected):
        summary = " ".join(draft.summary for draft in drafts if draft.summary)
    else:
        written = Summary(survey, groups, points, by_class)
        summary, quotes = " ".join((written.text, *_caveats(groups, results, unassessed, anonymous))), written.quotes
    # An excerpt is the clause that matters most, and a theme's or a trend's is only an example.
    for point in sorted(chain(*points.values()), key=lambda point: point.kind in ("theme", "trend")):
        for key in point.memory_ids:
            quotes[key] = quotes.get(key) or point.quotes.get(key, "")
    quotes = {key: "" for entry in by_class for key in entry["memory_ids"]} | quotes
    sampled = {memory.memory_id for memory in evidence.memories if memory.strategies}

    topics = {theme.details.get("theme_id", theme.topic_id) for theme in points["theme"]}
    parts = confidence.confidence_parts(sample, topics, len(survey.facts.conflicts), results.values(), unassessed)
    score = confidence.overall(parts)
    reports = {group.content_type for group in groups if group.profile.lead == "confidence_levels"}
    lists: Any = {
        key: [_insight(sample, point, reports) for point in points[kind]] for kind, key in INSIGHT_LISTS.items()
    }
    content = SnapshotContent(  # type: ignore[typeddict-item]
        as_of=to_json(evidence.as_of) if evidence.as_of else None,
        synthesiser=synthesiser,
        summary=summary,
        memory_count=sample.size.n,
        user_count=sample.size.users,
        **lists,
        open_risk_count=_open_risk_count(evidence, points["risk"], anonymous),
        statements=by_class,
        memory_ids=[] if anonymous else sorted(sampled | quotes.keys()),
        memories=[] if anonymous else [_cited(sample, key, quotes[key]) for key in sorted(quotes)],
        resolved_memory_ids=[]
        if anonymous
        else [memory.memory_id for memory in evidence.memories if memory.resolved_by],
        confidence=score,
        confidence_parts=parts,
        low_confidence=confidence.is_low(sample, score, results.values()),
        profiles=results,
        not_assessed=_not_assessed(sample, points, by_model),
    )
    add_private_counts(content, evidence, sample.min_users)
    return Synthesis(
        content=content,
        groups=[_group(sample, draft, results[draft.group.content_type], points) for draft in drafts],
        topic_titles=_topic_titles(survey, points["theme"]),
        names=evidence.names,
        usage=None,
        provisional=False,
    )


def _shown_points(survey: Survey, drafts: list[Draft]) -> tuple[_Points, bool]:
    """And whether a correction changed them, so that a drafted summary no longer fits."""
    sample = survey.sample
    found = [from_finding(*finding) for finding in sample.evidence.findings.insights]
    found_ids, groups = {point.details["id"] for point in found}, [draft.group for draft in drafts]
    drafted = [point for draft in drafts for point in draft.points]
    points = merge(sample, [*found, *drafted, *survey.points(groups, by_model=False)])
    kept = corrected(survey, points)
    return {kind: ranked(sample, kind, kept, found_ids, groups) for kind in INSIGHT_LISTS}, kept != points


def _profile_result(sample: Sample, group: Group, points: _Points) -> ProfileResult:
    profile = group.profile
    risks, doubts = len(citing(sample, points["risk"], group)), len(citing(sample, points["skepticism"], group))
    return ProfileResult(
        profile=profile.name,
        memory_count=len(group.memories),
        min_risks=profile.min_risks,
        min_skepticism_points=profile.min_skepticism_points,
        risks=risks,
        skepticism_points=doubts,
        low_confidence=risks < profile.min_risks or doubts < profile.min_skepticism_points,
    )


def _caveats(groups: list[Group], results: dict[str, ProfileResult], unassessed: float, anonymous: bool) -> list[str]:
    if unassessed >= 0.1:
        if unassessed > 0.9:
            return ["Risks and doubts were not assessed, because the memories are not in English."]
        return [f"Risks and doubts were not assessed in the {percent(unassessed)} of memories that are not in English."]
    main = results[groups[0].content_type]
    if not main["low_confidence"] or anonymous:
        return []
    short = [
        f"{counted(found, noun, spell=True)} of the {counted(least, '', spell=True).split()[0]} expected"
        if found
        else f"no {noun}"
        for noun, found, least in (
            ("risk", main["risks"], main["min_risks"]),
            ("doubtful claim", main["skepticism_points"], main["min_skepticism_points"]),
        )
        if found < least
    ]
    return [f"Confidence is low: the {groups[0].profile.label} showed {listed(short)}."]


def _not_assessed(sample: Sample, points: _Points, by_model: bool) -> dict[str, str]:
    reasons = {}
    if not points["trend"] and (reason := why_no_trends(sample.evidence)):
        reasons["trends"] = reason
    gaps = [
        f"{count:,} of {counted(sample.size.n, 'memory')} {'was' if count == 1 else 'were'} {gap}."
        for measure, gap in _GAPS.items()
        if (count := sample.total(measure).n)
    ]
    return reasons | {INSIGHT_LISTS[kind]: " ".join(gaps) for kind in WARNINGS if gaps and not by_model}


def _open_risk_count(evidence: Evidence, shown: list[Point], anonymous: bool) -> int:
    """Under `min_users`, the number of risks that are withheld is withheld too."""
    return len(shown) if anonymous else evidence.open_risks + sum("risk_id" not in point.details for point in shown)


def _insight(sample: Sample, point: Point, reports: set[str]) -> Insight:
    total, lead = point.total or NO_TOTAL, sample.by_id[point.memory_ids[0]]
    score = round(min(1.0, max(0.0, point.confidence)), 2)
    cited = point.memory_ids if sample.min_users == 1 else []
    insight: dict[str, Any] = {
        "id": point.details["id"],
        "title": point.title,
        "text": point.text,
        "memory_ids": cited,
        "confidence": score,
        "topic_id": point.topic_id,
        "memory_count": total.n,
        "user_count": total.users,
        "first_seen": _moment(total.first_day),
        "last_seen": _moment(total.last_day),
        "content_type": lead.content_type,
        **point.details,
    }
    statement = lead.analysis.get("statement")
    if cited and statement and lead.content_type in reports and point.kind != "trend":
        insight |= {"statement": statement, "confidence_level": LEVELS[statement][0]}
    insight["meta"] = {
        "capture_status": "inferred",
        "rationale": point.rationale if cited else "Shared by enough users; its citations were checked, then withheld.",
        "confidence": score,
        "evidence": [{"memory_id": key} for key in cited],
    }
    return cast(Insight, insight)


def _moment(day: date | None) -> str | None:
    return day.isoformat() if day else None


def _cited(sample: Sample, memory_id: int, quote: str) -> CitedMemory:
    memory = sample.by_id[memory_id]
    if memory.key_points and quote.strip("…") not in " ".join(memory.text.split()):
        quote = ""  # It is from a key point, and an excerpt is always from the text.
    return CitedMemory(
        memory_id=memory_id,
        source_id=memory.source_id,
        excerpt=quote or clip(memory.text),
        created_at=to_json(memory.created_at) if memory.created_at else None,
    )


def _group(sample: Sample, draft: Draft, result: ProfileResult, points: _Points) -> GroupSynthesis:
    group, anonymous = draft.group, sample.min_users > 1
    lines = [
        f"{kind.heading}: {'; '.join(point.title for point in own[:3])}."
        for name, kind in INSIGHT_KINDS.items()
        if kind.by_model and (own := citing(sample, points[name], group))
    ]
    return GroupSynthesis(
        **result,
        content_type=group.content_type,
        synthesiser=draft.synthesiser,
        summary=("" if anonymous else draft.summary) or " ".join(lines) or "Nothing stands out.",
        memory_ids=[] if anonymous else [memory.memory_id for memory in group.memories],
    )


def _topic_titles(survey: Survey, themes: list[Point]) -> list[tuple[int, str]]:
    """A language model's title, for a theme that it wrote about, replaces the built-in one."""
    shown = {theme.details.get("theme_id", theme.topic_id): theme.title for theme in reversed(themes) if theme.topic_id}
    return sorted((survey.titles.all() | shown).items())
