"""Risks: each open worry once, with the clause that voices it."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from memsync_pipeline.model.evidence import Total
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.profiles import Profile
from memsync_pipeline.synthesis.risks.troubles import Subject, subject_of, words_around_cue
from memsync_pipeline.synthesis.risks.worries import Mention, gather, says_the_same
from memsync_pipeline.synthesis.sample import count_of, in_time_order, is_report, overlap, repeats
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.wording import (
    capitalised,
    clause,
    counted,
    definite,
    is_particular,
    period,
    quoted,
    times,
)

CITED_PER_RISK = 4
MAX_CANDIDATES = 20
FIRM = 0.65
"""A lone mention weaker than this is only a possible risk."""
_KIND_NAMES = {"money": "financial", "outage": "reliability", "deadline": "schedule"}


@dataclass(slots=True)
class _Worry:
    identity: tuple[str | int | None, ...]
    mentions: list[Mention]
    """The gravest first."""
    total: Total
    subject: Subject | None = None

    @property
    def raised(self) -> int:
        return self.total.n + sum([repeats(mention.memory) for mention in self.mentions])

    @property
    def recalled(self) -> int:
        return sum([mention.memory.recall_count for mention in self.mentions])


def risks(survey: Survey) -> list[Point]:
    """The open risks of the whole sample, strongest first."""
    worries = sorted(_worries(survey), key=lambda worry: (-worry.total.users, -_strength(survey, worry)))
    return [_risk(survey, worry) for worry in _merged(worries[:MAX_CANDIDATES])]


def worth_showing(points: list[Point], profile: Profile) -> list[Point]:
    """The firm risks, and the possible ones while the list is short."""
    # A report speaks of declines and costs as a matter of course, so a faint sign there means less.
    room = max(profile.min_risks, 1 if profile.lead == "confidence_levels" else 4)
    firm = [point for point in points if point.confidence >= _confidence(FIRM, 1)]
    return firm + [point for point in points if point.confidence < _confidence(FIRM, 1)][: max(0, room - len(firm))]


def _confidence(strength: float, count: int) -> float:
    return min(0.95, 0.85 * strength + 0.05 * math.log2(count))


def _worries(survey: Survey) -> Iterator[_Worry]:
    """One worry per topic and kind, as the totals count them; several where the sample shows that they differ."""
    sample = survey.sample
    cells: dict[tuple[int | None, str | None], list[Mention]] = {}
    for mention in survey.worries.open:
        cells.setdefault((mention.memory.topic_id, mention.memory.risk_kind), []).append(mention)
    sampled: Counter[tuple[int | None, str | None]] = Counter(
        [(memory.topic_id, memory.risk_kind) for memory in sample.evidence.memories if memory.risk_kind]
    )
    for (topic, kind), mentions in cells.items():
        total = sample.total(f"risk:{kind}", topic)
        if total.n > sampled[topic, kind]:
            # Of the sampled ones, those that are no longer open come off the count.
            count = total.n - sampled[topic, kind] + len(mentions)
            yield _Worry(
                (topic, kind), _gravest_first(mentions), total._replace(n=count, users=min(total.users, count))
            )
            continue
        sets = [mentions]
        if len(mentions) > 1 and (not topic or len({mention.memory.user_id for mention in mentions}) == 1):
            # The topic's own name is in most of its memories, so sharing it proves nothing.
            common = sample.stems_in(survey.titles.name(topic), mentions[0].memory) if topic else frozenset()
            sets = gather(mentions, partial(_same_worry, common))
        for position, members in enumerate(sets):
            identity = (topic, kind) if topic and not position else (topic, kind, members[0].memory.memory_id)
            yield _Worry(identity, _gravest_first(members), count_of(mention.memory for mention in members))


def _same_worry(common: frozenset[str], first: Mention, second: Mention) -> bool:
    shared = (first.stems & second.stems) - common
    if len(shared) == 1 and min(len(first.stems), len(second.stems)) <= 5:
        return shared <= first.passage.phrases().keys()  # Between brief clauses one noun is enough.
    return len(shared) > 1 or says_the_same(first, second)


def _merged(worries: list[_Worry]) -> list[_Worry]:
    """Joins worries that topics or kinds split although they are about the same thing."""
    kept: list[_Worry] = []
    for worry in worries:
        lead = worry.mentions[0]
        recurring = frozenset(stem for mention in worry.mentions[1:] for stem in mention.stems & lead.stems)
        worry.subject = subject_of(lead, recurring)
        known = next((known for known in kept if _about_the_same(known, worry)), None)
        if known is None:
            kept.append(worry)
            continue
        if worry.total.first_day and known.total.first_day and worry.total.first_day < known.total.first_day:
            known.identity = worry.identity  # The older one has been shown under its id already.
        known.mentions += worry.mentions
        days = [day for total in (known.total, worry.total) for day in (total.first_day, total.last_day) if day]
        users = max(known.total.users, worry.total.users, len({mention.memory.user_id for mention in known.mentions}))
        known.total = Total(known.total.n + worry.total.n, users, min(days, default=None), max(days, default=None))
    return kept


def _about_the_same(first: _Worry, second: _Worry) -> bool:
    same_kind = first.mentions[0].memory.risk_kind == second.mentions[0].memory.risk_kind
    if first.subject and second.subject:
        shorter, longer = sorted((set(first.subject.key.split()), set(second.subject.key.split())), key=len)
        same_voice = first.mentions[0].memory.user_id == second.mentions[0].memory.user_id
        same_topic = first.mentions[0].memory.topic_id == second.mentions[0].memory.topic_id
        if (shorter == longer and (same_kind or same_voice or same_topic)) or (
            shorter < longer and same_voice and (same_kind or len(shorter) > 1)
        ):
            return True
    for one in first.mentions[:3]:
        for other in second.mentions[:3]:
            if not one.stems.isdisjoint(other.stems) and (
                says_the_same(one, other) or (same_kind and overlap(one.stems, other.stems) >= 0.4)
            ):
                return True
    return False


def _gravity(mention: Mention) -> float:
    return mention.strength + 0.3 * mention.memory.importance


def _gravest_first(mentions: list[Mention]) -> list[Mention]:
    return sorted(mentions, key=lambda mention: (_gravity(mention), mention.memory.memory_id), reverse=True)


def _strength(survey: Survey, worry: _Worry) -> float:
    """Grave, repeated and recalled worries lead; those that nobody has mentioned for years trail."""
    last, newest = worry.total.last_day, survey.sample.size.last_day
    years = (newest - last).days / 365 if last and newest else 0
    return (
        _gravity(worry.mentions[0])
        + 0.06 * math.log2(min(worry.raised, 16))
        + 0.1 * min(worry.recalled, 3)
        - 0.1 * min(years, 4)
    )


def _risk(survey: Survey, worry: _Worry) -> Point:
    lead, *rest = worry.mentions
    # A report speaks of declines and costs throughout, so beside a firm mention a faint one proves nothing.
    least = min(FIRM, lead.strength - 0.05) if is_report(lead.memory) else lead.strength - 0.25
    rest = [mention for mention in rest if mention.strength >= least or says_the_same(lead, mention)]
    cited = [lead, *rest][:CITED_PER_RISK]
    quotes = {mention.memory.memory_id: clause(mention.memory, mention.span, mention.cue) for mention in cited}
    text = f"{quoted(quotes[lead.memory.memory_id], lead.memory)}."
    if others := [mention for mention in rest if not says_the_same(lead, mention)]:
        latest = max(others, key=lambda mention: in_time_order(mention.memory))
        is_later = in_time_order(latest.memory)[0].date() > in_time_order(lead.memory)[0].date()
        other = latest if is_later else others[0]
        quotes[other.memory.memory_id] = words = clause(other.memory, other.span, other.cue)
        text += f" {'Later' if is_later else 'Also'}: {quoted(words, other.memory)}."

    kind, topic = lead.memory.risk_kind or "", lead.memory.topic_id
    heading = "Risk" if kind == "general" else capitalised(f"{_KIND_NAMES.get(kind, kind)} risk")
    title, name = _named(survey, worry, heading)
    general = f"{heading}: {survey.titles.name(topic)}" if topic and survey.sample.min_users > 1 else heading
    extent = _extent(survey, worry)
    return Point(
        "risk",
        worry.identity,
        title,
        f"{text} {extent}",
        list(quotes),
        confidence=_confidence(lead.strength, worry.raised),
        rationale="A clause names trouble for the owner, and no later memory in the sample resolves it.",
        topic_id=topic,
        total=worry.total,
        strength=_strength(survey, worry),
        unquoted=(general, extent),
        quotes=quotes,
        details={"category": kind},
        name=name,
    )


def _named(survey: Survey, worry: _Worry, heading: str) -> tuple[str, str]:
    """A title, and a name for the summary where one can be trusted."""
    lead, subject, titles = worry.mentions[0], worry.subject, survey.titles
    # Not "Financial risk: money".
    if subject and subject.text != lead.memory.risk_kind and _speaks_for_all(worry):
        recurs = " " in subject.key and titles.frequency(subject.key) > 1
        if subject.is_sure or recurs:
            trouble = subject.trouble or ""
            title = capitalised(trouble) if " " in trouble else f"{heading}: {trouble or subject.text}"
            if trouble.startswith(("worry ", "stress ")) or trouble in ("", subject.text):
                return title, _as_written(subject.text, lead.memory.text)
            return title, definite(trouble)
    topic = lead.memory.topic_id
    if topic and (worry.total.n > 1 or lead.cue[0] == lead.cue[1] or topic in survey.sample.evidence.topic_labels):
        return f"{heading}: {titles.name(topic)}", titles.in_prose(topic) if worry.total.users > 1 else ""
    words = words_around_cue(lead)
    return f"{heading}: “{words}”" if words else heading, ""


def _as_written(name: str, text: str) -> str:
    """With "the" only where the writer made it a particular one: "the rent", but "diabetes"."""
    is_one = is_particular(name, text) or f" a {name}" in text or f" an {name}" in text
    return definite(name) if is_one else name


def _speaks_for_all(worry: _Worry) -> bool:
    """One user's wording may title a risk that several share only if another of them uses it too."""
    if worry.total.users == 1 or worry.subject is None:
        return True
    words = worry.subject.key.split()
    return len({mention.memory.user_id for mention in worry.mentions if not mention.stems.isdisjoint(words)}) > 1


def _extent(survey: Survey, worry: _Worry) -> str:
    size, total = survey.sample.size, worry.total
    text = f"Raised {times(worry.raised)}"
    if size.users > 1:
        text += f" by {total.users:,} of {counted(size.users, 'user')}"
    if total.first_day and total.last_day and total.first_day != total.last_day:
        text += f" {period(total.first_day, total.last_day)}"
    if recalled := worry.recalled:
        text += f" and recalled {times(recalled)}"
    # One document cannot be expected to resolve its own risks.
    return f"{text}, with no sign that it is resolved." if size.first_day != size.last_day else f"{text}."
