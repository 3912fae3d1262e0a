"""Risks: each open worry once, with the clause that voices it."""

import math
from collections import Counter
from collections.abc import Iterator

from memsync_pipeline.intelligence.synthesis.drafts import Point
from memsync_pipeline.intelligence.synthesis.sample import count_of, in_time_order, overlap, repeats
from memsync_pipeline.intelligence.synthesis.survey import Survey
from memsync_pipeline.intelligence.synthesis.titles import subject_near
from memsync_pipeline.intelligence.synthesis.wording import capitalised, clause, counted, period, quoted, times
from memsync_pipeline.intelligence.synthesis.worries import Mention, gather, says_the_same
from memsync_pipeline.model.evidence import Total

CITED_PER_RISK = 5
_KIND_NAMES = {"money": "financial", "outage": "reliability", "deadline": "schedule"}


def risks(survey: Survey) -> list[Point]:
    """The open risks of the whole sample, in no order."""
    return [_risk(survey, subject, mentions, total) for subject, mentions, total in _merged(list(_worries(survey)))]


_Worry = tuple[tuple[str | int | None, ...], list[Mention], Total]


def _worries(survey: Survey) -> Iterator[_Worry]:
    """One worry per topic and kind, as the totals count them; several where the sample shows that they differ."""
    sample = survey.sample
    cells: dict[tuple[int | None, str | None], list[Mention]] = {}
    for mention in survey.worries.open:
        cells.setdefault((mention.memory.topic_id, mention.memory.risk_kind), []).append(mention)
    sampled = Counter((memory.topic_id, memory.risk_kind) for memory in sample.evidence.memories)
    for (topic, kind), mentions in cells.items():
        total = sample.total(f"risk:{kind}", topic)
        if total.n > sampled[topic, kind]:
            # Of the sampled ones, those that are no longer open come off the count.
            count = total.n - sampled[topic, kind] + len(mentions)
            yield (topic, kind), mentions, total._replace(n=count, users=min(total.users, count))
            continue
        # The topic's own name is in most of its memories, so sharing it proves nothing.
        common = sample.read(survey.titles.name(topic), mentions[0].memory).stems if topic else frozenset()
        shared_by_users = topic and len({mention.memory.user_id for mention in mentions}) > 1
        sets = (
            [mentions] if shared_by_users else gather(mentions, lambda a, b, common=common: _same_worry(a, b, common))
        )
        for position, members in enumerate(sets):
            subject = (topic, kind) if topic and not position else (topic, kind, members[0].memory.memory_id)
            yield subject, members, count_of(mention.memory for mention in members)


def _same_worry(first: Mention, second: Mention, common: frozenset[str]) -> bool:
    shared = first.stems & second.stems
    brief = min(len(first.stems), len(second.stems)) <= 5
    return len(shared - common) >= (1 if brief else 2) or overlap(first.stems, second.stems) >= 0.3


def _merged(worries: list[_Worry]) -> list[_Worry]:
    """Joins worries that topics or kinds split although their words are nearly the same."""
    kept: list[_Worry] = []
    for subject, mentions, total in sorted(worries, key=lambda worry: (-worry[2].n, worry[1][0].memory.memory_id)):
        for position, (known, others, sum_so_far) in enumerate(kept):
            if any(_repeats(a, b) for a in mentions[:4] for b in others[:4]):
                seen = count_of(mention.memory for mention in others + mentions)
                days = [day for day in (*total[2:], *sum_so_far[2:]) if day]
                users = max(total.users, sum_so_far.users, seen.users)
                joined = Total(total.n + sum_so_far.n, users, min(days, default=None), max(days, default=None))
                kept[position] = (known, others + mentions, joined)
                break
        else:
            kept.append((subject, mentions, total))
    return kept


def _repeats(first: Mention, second: Mention) -> bool:
    if first.stems.isdisjoint(second.stems):
        return False
    same_kind = first.memory.risk_kind == second.memory.risk_kind
    return says_the_same(first, second) or (same_kind and overlap(first.stems, second.stems) >= 0.33)


def _risk(survey: Survey, subject: tuple[str | int | None, ...], mentions: list[Mention], total: Total) -> Point:
    mentions = sorted(mentions, key=lambda mention: (_gravity(mention), mention.memory.memory_id), reverse=True)
    lead = mentions[0]
    cited = [mention for mention in mentions if mention.strength >= lead.strength - 0.2][:CITED_PER_RISK]
    sentences = [f"{quoted(clause(lead.memory, lead.span, lead.cue), lead.memory)}."]
    if others := [mention for mention in mentions[1:] if not says_the_same(lead, mention)]:
        other = max(others, key=lambda mention: in_time_order(mention.memory))
        later = (
            other.memory.created_at
            and lead.memory.created_at
            and other.memory.created_at.date() > lead.memory.created_at.date()
        )
        other = other if later else others[0]
        cited += [other] * (other not in cited)
        words = quoted(clause(other.memory, other.span, other.cue), other.memory)
        sentences.append(f"{'Later' if later else 'Also'}: {words}.")
    memories = [mention.memory for mention in mentions]
    repeated, recalled = sum(map(repeats, memories)), sum(memory.recall_count for memory in memories)
    extent = _extent(survey, total, repeated, recalled)
    kind, topic = lead.memory.risk_kind or "", lead.memory.topic_id
    general = f"{_KIND_NAMES.get(kind, kind)} risk" + (f" in {survey.titles.name(topic)}" if topic else "")
    name = _name(survey, mentions) or general
    return Point(
        "risk",
        subject,
        capitalised(name),
        " ".join((*sentences, extent)),
        [mention.memory.memory_id for mention in cited],
        confidence=min(0.95, lead.strength * 0.85 + 0.05 * math.log2(total.n)),
        rationale="A clause names trouble for the owner, and no later memory in the sample resolves it.",
        topic_id=topic,
        total=total,
        strength=_gravity(lead) + 0.08 * math.log2(min(total.n + repeated, 16)) + 0.1 * min(recalled, 3),
        unquoted=(capitalised(general), extent),
        quotes={mention.memory.memory_id: clause(mention.memory, mention.span, mention.cue) for mention in cited},
        details={"category": kind},
        name=name,
    )


def _gravity(mention: Mention) -> float:
    return mention.strength + 0.3 * mention.memory.importance


def _name(survey: Survey, mentions: list[Mention]) -> str | None:
    lead = mentions[0]
    recurring = Counter(stem for mention in mentions[1:] for stem in mention.stems & lead.stems)
    return subject_near(survey.sample, survey.titles, lead.memory, lead.span, lead.cue, frozenset(recurring))


def _extent(survey: Survey, total: Total, repeated: int, recalled: int) -> str:
    size = survey.sample.size
    text = f"Raised {times(total.n + repeated)}"
    if size.users > 1:
        text += f" by {total.users:,} of {counted(size.users, 'user')}"
    if total.first_day and total.last_day and total.first_day != total.last_day:
        text += f" {period(total.first_day, total.last_day)}"
    if recalled:
        text += f" and recalled {times(recalled)}"
    # One document cannot be expected to resolve its own risks.
    return f"{text}, with no sign that it is resolved." if size.first_day != size.last_day else f"{text}."
