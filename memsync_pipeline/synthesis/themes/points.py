"""Themes: a scope's main subjects, each told through its memories, events and recalls."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from memsync_pipeline.model.evidence import DEDUPLICATED, DELETED, MEMORIES, RECALLS, UPDATED, Memory, Total
from memsync_pipeline.model.snapshot import Topic
from memsync_pipeline.model.themes import MAX_THEMES, Theme
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.facts import Replacement
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import Sample, in_time_order, repeats
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.attention import find_plan
from memsync_pipeline.synthesis.wording import clip, counted, listed, on_subject, period, quoted, times

MIN_SHARE = 0.015
TOPICS_TOLD = 4
NOTABLE_DELETIONS = 0.05
"""As a share of the live memories. A deleted memory has no topic, so only the scope's count is known."""


def theme_points(survey: Survey, groups: list[Group]) -> Iterator[Point]:
    """A theme is read with the profile of its most typical memory."""
    profiles = {group.content_type: group.profile for group in groups}
    for theme in _chosen(survey):
        if profile := profiles.get(_typical(survey, theme)[0].content_type):
            yield _point(survey, theme, with_plan=profile.lead == "plan")


def _chosen(survey: Survey) -> list[Theme]:
    """The weightiest, and a few more whose news would otherwise go untold."""
    sample = survey.sample
    themes = [theme for theme in sample.evidence.themes if survey.titles.is_named(theme) and _typical(survey, theme)]
    themes.sort(key=lambda theme: (-theme.weight, -_typical(survey, theme)[0].importance))
    least = min(MIN_SHARE * sample.size.n, 5)
    chosen = [theme for theme in themes if theme.memory_count > max(1, least) or theme.label]
    if len(chosen) < 3 and not (chosen and sample.size.n > 12):
        # In a small scope single memories fill in, up to a handful.
        chosen += [theme for theme in themes if theme not in chosen][: 4 - len(chosen)]
    changes = sorted(survey.facts.replaced.values(), key=lambda change: in_time_order(change.new), reverse=True)
    news = [survey.focus.topic_id if survey.focus else None, *(change.new.topic_id for change in changes)]
    news += [memory.topic_id for memory in sample.citable if memory.recall_count or memory.update_count]
    by_topic = {topic: theme for theme in themes if theme not in chosen[: MAX_THEMES - 2] for topic in theme.topic_ids}
    newsworthy = list({by_topic[topic].id: by_topic[topic] for topic in news if topic in by_topic}.values())[:3]
    return [theme for theme in chosen if theme not in newsworthy][: min(MAX_THEMES, 13 - len(newsworthy))] + newsworthy


def _members(sample: Sample, theme: Theme) -> list[Memory]:
    return [memory for topic in theme.topic_ids for memory in sample.by_topic.get(topic, ())]


def _typical(survey: Survey, theme: Theme) -> list[Memory]:
    """To cite, the most typical first. Never one that has been replaced."""
    sample, facts = survey.sample, survey.facts
    for memories in (filter(None, map(sample.by_id.get, theme.name.typical)), _members(sample, theme)[:3]):
        if current := [memory for memory in memories if memory.memory_id not in facts.replaced]:
            return sorted(current, key=lambda memory: (memory.memory_id in facts.resolved, "…" in memory.text))
    return []


def _point(survey: Survey, theme: Theme, *, with_plan: bool) -> Point:
    sample, title = survey.sample, survey.titles.name(theme.id)
    total, typical = sample.total(MEMORIES, theme.id), _typical(survey, theme)
    members = [memory for memory in _members(sample, theme) if memory.memory_id not in survey.facts.replaced]

    quotes: dict[int, str] = {}
    lead = typical[0]
    news = [*_changes(survey, theme, quotes), *_resolutions(survey, members, quotes)]
    plan = survey.focus.plan if survey.focus else None
    if plan is None or plan.memory.topic_id not in theme.topic_ids:
        plan = find_plan(members, survey.facts) if with_plan else None
    if plan and plan.memory.memory_id not in quotes:
        quotes[plan.memory.memory_id] = plan.sentence
        news.insert(0, f"Planned: {quoted(plan.sentence, plan.memory)}.")
    if lead.memory_id not in quotes and lead.memory_id not in survey.facts.resolved:
        quotes = {lead.memory_id: on_subject(lead.text, title)} | quotes
        news.insert(0, f"{quoted(quotes[lead.memory_id], lead)}.")
    given = _given_values(members, quotes)

    children = _children(survey, theme)
    counts = " ".join((_extent(sample, total), *_parts(theme, children), *_activity(sample, theme)))
    details: dict[str, Any] = {"theme_id": theme.id, "topic_ids": theme.topic_ids, "children": children}
    return Point(
        "theme",
        (theme.id,),
        title,
        " ".join((*news, *given, counts)),
        list(dict.fromkeys([*quotes, *(memory.memory_id for memory in typical)])),
        confidence=(0.55 + 0.4 * theme.name.fit) * total.n / (total.n + 2),
        rationale="One of the scope's main subjects, counted from running totals; its most typical memories are cited.",
        topic_id=theme.topic_ids[0],
        total=total,
        strength=theme.weight,
        unquoted=(title, counts),
        quotes=quotes,
        details=details,
        name=survey.titles.in_prose(theme.id),
    )


def _children(survey: Survey, theme: Theme) -> list[Topic]:
    return [
        Topic(id=each.id, title=survey.titles.name(each.id), memory_count=each.memory_count, user_count=each.user_count)
        for each in theme.children
        if survey.titles.is_named(each)
    ]


def _parts(theme: Theme, children: list[Topic]) -> list[str]:
    told = [f"{child['title']} ({child['memory_count']:,})" for child in children[:TOPICS_TOLD]]
    more = [f"{len(theme.children) - len(told):,} more"] * (len(theme.children) > len(told))
    # Where one topic is nearly the whole theme and so has no title, the few strays beside it would mislead.
    is_telling = 3 * sum(child["memory_count"] for child in children) >= theme.memory_count
    return [f"Topics: {listed(told + more)}."] * is_telling


def _changes(survey: Survey, theme: Theme, quotes: dict[int, str]) -> Iterable[str]:
    replaced = survey.facts.replaced
    own = [change for change in replaced.values() if change.new.topic_id in theme.topic_ids]
    current: dict[int, Replacement] = {}
    for change in sorted(own, key=lambda change: (in_time_order(change.new), in_time_order(change.old)), reverse=True):
        if change.new.memory_id not in replaced:
            current.setdefault(change.new.memory_id, change)
    for old, new, fact in list(current.values())[:2]:
        quotes[new.memory_id], quotes[old.memory_id] = fact, clip(old.text)
        yield f"Current: {quoted(fact, new)}, which replaces {quoted(clip(old.text, 100), old)}."


def _resolutions(survey: Survey, members: list[Memory], quotes: dict[int, str]) -> Iterable[str]:
    resolved = survey.facts.resolved
    if risks := [memory for memory in members if memory.memory_id in resolved]:
        risk = max(risks, key=in_time_order)
        ending = resolved[risk.memory_id]
        if ending.fix.memory_id not in quotes:
            quotes[ending.fix.memory_id] = words = ending.words
            quotes.setdefault(risk.memory_id, clip(risk.text))
            yield f"An earlier risk is resolved: {quoted(words, ending.fix)}."


def _given_values(members: list[Memory], quotes: dict[int, str]) -> list[str]:
    """What the writers themselves marked: key points, entities and tags."""
    if not any(memory.key_points or memory.entities or memory.tags for memory in members):
        return []
    sentences = []
    points = {clip(point, 120): memory for memory in reversed(members) for point in reversed(memory.key_points)}
    if shown := list(points)[::-1][:3]:
        for point in shown:
            quotes.setdefault(points[point].memory_id, clip(points[point].text))
        sentences.append(f"Key point{'s' * (len(shown) > 1)}: {'; '.join(point.rstrip('.') for point in shown)}.")
    for opening, values in (
        ("Involves", Counter(name for memory in members for name in memory.entities)),
        ("Tagged", Counter(tag for memory in members for tag in memory.tags)),
    ):
        if values:
            sentences.append(f"{opening} {listed([clip(value, 40) for value, _ in values.most_common(4)])}.")
    return sentences


def _extent(sample: Sample, total: Total) -> str:
    text = f"{total.n:,} of {counted(sample.size.n, 'memory')}" if sample.size.n > 1 else "The only memory"
    deleted = sample.total(DELETED).n
    if deleted >= NOTABLE_DELETIONS * sample.size.n and deleted:
        text += f" left after {counted(deleted, 'deletion')}"
    if sample.is_tenant and sample.size.users > 1:
        text += f", by {total.users:,} of {counted(sample.size.users, 'user')}"
    if total.first_day and total.last_day and sample.size.first_day != sample.size.last_day:
        text += f", {period(total.first_day, total.last_day)}"
    return f"{text}."


def _activity(sample: Sample, theme: Theme) -> list[str]:
    recalled = revised = repeated = 0
    for memory in _members(sample, theme):
        recalled += memory.recall_count
        revised += memory.update_count
        repeated += repeats(memory)
    recalls, updates, duplicates = (sample.total(measure, theme.id) for measure in (RECALLS, UPDATED, DEDUPLICATED))
    sentences, events = [], []
    if recalls.n or recalled:
        when = f" {period(recalls.first_day, recalls.last_day)}" if recalls.first_day and recalls.last_day else ""
        sentences.append(f"Recalled {times(max(recalls.n, recalled))}{when}.")
    if updates.n or revised:
        events.append(f"revised {times(max(updates.n, revised))}")
    if duplicates.n or repeated:
        events.append(f"repeated {times(max(duplicates.n, repeated))}")
    if events:
        sentences.append(f"{listed(events).capitalize()}.")
    return sentences
