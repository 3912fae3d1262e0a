"""Themes: a scope's largest topics, each told through its memories, events and recalls."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from operator import itemgetter

from memsync_pipeline.model.evidence import DEDUPLICATED, DELETED, RECALLS, UPDATED, Memory
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.facts import Replacement
from memsync_pipeline.synthesis.profiles import Profile
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import Sample, in_time_order, repeats
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.attention import find_plan
from memsync_pipeline.synthesis.themes.titles import READ_PER_TOPIC, spread
from memsync_pipeline.synthesis.wording import clip, counted, listed, period, quoted, times

MAX_THEMES = 10
CITED_PER_THEME = 5
NOTABLE_DELETIONS = 0.05
"""As a share of the live memories. A deleted memory has no topic, so only the scope's count is known."""


def theme_points(survey: Survey, groups: list[Group]) -> Iterable[Point]:
    """A topic that spans content types is read with the profile of the one that holds most of it."""
    profiles = {group.content_type: group.profile for group in groups}
    for topic in theme_topics(survey):
        types = [memory.content_type for memory in survey.sample.by_topic[topic]]
        if profile := profiles.get(max(dict.fromkeys(types), key=types.count)):
            yield theme(survey, topic, profile)


def theme_topics(survey: Survey) -> list[int]:
    """The topics that get a theme: the widest, and a few more whose news would otherwise go untold."""
    sample, replaced = survey.sample, survey.facts.replaced
    totals = {
        topic: total
        for topic, total in sample.sizes.items()
        if total.users >= sample.min_users
        and topic not in sample.mostly_boilerplate
        and not (replaced and all(memory.memory_id in replaced for memory in sample.by_topic[topic]))
    }
    ranked = sorted(totals, key=lambda topic: (-totals[topic].users, -totals[topic].n, topic))
    recurring = [topic for topic in ranked if totals[topic].n > 1 or topic in sample.evidence.topic_labels]
    if len(recurring) < 3 and not (recurring and sample.size.n > 12):
        # In a small scope single memories fill in, the most important first, up to a handful.
        singles = [topic for topic in ranked if topic not in recurring]
        singles.sort(key=lambda topic: -sample.by_topic[topic][0].importance)
        recurring += singles[: 4 - len(recurring)]
    ranked = recurring
    # In a tenant the widest topics may all be small, so the largest keep a few places.
    largest = sorted(ranked, key=lambda topic: -totals[topic].n)[:4]
    others = (topic for topic in ranked if topic not in largest)
    solid = (topic for topic in others if totals[topic].n >= 0.05 * sample.size.n or not survey.titles.is_loose(topic))
    chosen = largest + list(islice(solid, MAX_THEMES - len(largest)))
    changes = sorted(replaced.values(), key=lambda change: in_time_order(change.new), reverse=True)
    news = [survey.focus.topic_id if survey.focus else None, *(change.new.topic_id for change in changes)]
    news += [memory.topic_id for memory in sample.citable if memory.recall_count or memory.update_count]
    return chosen + [topic for topic in dict.fromkeys(news) if topic in totals and topic not in chosen][:3]


def theme(survey: Survey, topic: int, profile: Profile) -> Point:
    sample = survey.sample
    total = sample.sizes[topic]
    members = [memory for memory in sample.by_topic[topic] if memory.memory_id not in survey.facts.replaced]
    typical = _most_typical(survey, members)[:CITED_PER_THEME]

    quotes: dict[int, str] = {}
    news = [*_changes(survey, topic, quotes)] if survey.facts.replaced else []
    if survey.facts.resolved:
        news += _resolutions(survey, members, quotes)
    plan = survey.focus.plan if survey.focus else None
    if plan is None or plan.memory.topic_id != topic:
        plan = find_plan(members[:READ_PER_TOPIC], survey.facts) if profile.lead == "plan" else None
    if plan and plan.memory.memory_id not in quotes:
        quotes[plan.memory.memory_id] = plan.sentence
        news.insert(0, f"Planned: {quoted(plan.sentence, plan.memory)}.")
    lead = typical[0]
    if lead.memory_id not in quotes and lead.memory_id not in survey.facts.resolved:
        quotes[lead.memory_id] = clip(lead.text)
        news.insert(0, f"{quoted(quotes[lead.memory_id], lead)}.")
    given = _given_values(members, quotes)

    title = survey.titles.title(topic)
    counts = " ".join((_extent(sample, topic), *_activity(sample, topic)))
    return Point(
        "theme",
        (topic,),
        title,
        " ".join((*news, *given, counts)),
        list(dict.fromkeys([*quotes, *[memory.memory_id for memory in typical]])),
        confidence=(0.6 if survey.titles.is_loose(topic) else 0.95) * total.n / (total.n + 2),
        rationale="One of the scope's main topics, counted from running totals; its most typical memories are cited.",
        topic_id=topic,
        total=total,
        strength=total.n,
        unquoted=(title, counts),
        quotes=quotes,
    )


def _most_typical(survey: Survey, members: list[Memory]) -> list[Memory]:
    """Memories whose words recur most in the topic and its title, preferring those that quote well."""
    if len(members) == 1:
        return members
    sample, resolved = survey.sample, survey.facts.resolved
    members = spread(members)
    stems = list(map(sample.stems, members))
    holders = Counter(chain.from_iterable(stems))
    named = sample.stems_in(survey.titles.name(members[0].topic_id or 0), members[0])
    merits = []
    for memory, own in zip(members, stems, strict=True):
        echoes = sum(map(holders.__getitem__, own)) - len(own)
        typical = echoes / (len(members) * max(len(own), 4) ** 0.5)
        stands_alone = not memory.text.startswith(("And ", "But ", "So ", "It ", "This ", "That ", "These "))
        merit = (
            (typical + 0.5 * len(own & named) / (len(named) or 1) + 0.3 * memory.importance + 0.1 * stands_alone)
            * (0.3 if memory.memory_id in resolved else 0.7 if memory.risk_kind else 1.0)
            * (1.3 if memory.recall_count else 1.0)
        )
        merits.append((merit, echoes, memory))
    merits.sort(key=itemgetter(0), reverse=True)
    if len(members) > 3:
        # One that shares no word with the others may be in the topic by accident.
        merits[1:] = [entry for entry in merits[1:] if entry[1]] or merits[1:2]
    return [memory for _, _, memory in merits]


def _changes(survey: Survey, topic: int, quotes: dict[int, str]) -> Iterable[str]:
    replaced = survey.facts.replaced
    own = [change for change in replaced.values() if change.new.topic_id == topic]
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
    points = {
        clip(point, 120): memory
        for memory in reversed(members[:READ_PER_TOPIC])
        for point in reversed(memory.key_points)
    }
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


def _extent(sample: Sample, topic: int) -> str:
    total = sample.sizes[topic]
    text = f"{total.n:,} of {counted(sample.size.n, 'memory')}" if sample.size.n > 1 else "The only memory"
    deleted = sample.total(DELETED).n
    if deleted >= NOTABLE_DELETIONS * sample.size.n and deleted:
        text += f" left after {counted(deleted, 'deletion')}"
    if sample.is_tenant and sample.size.users > 1:
        text += f", by {total.users:,} of {counted(sample.size.users, 'user')}"
    if total.first_day and total.last_day and sample.size.first_day != sample.size.last_day:
        text += f", {period(total.first_day, total.last_day)}"
    return f"{text}."


def _activity(sample: Sample, topic: int) -> list[str]:
    recalled = revised = repeated = 0
    for memory in sample.by_topic[topic]:
        recalled += memory.recall_count
        revised += memory.update_count
        repeated += repeats(memory)
    recalls, updates, duplicates = (
        sample.total(RECALLS, topic),
        sample.total(UPDATED, topic),
        sample.total(DEDUPLICATED, topic),
    )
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
