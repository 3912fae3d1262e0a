"""What a scope keeps recalling, and the plans that its memories put a date on."""

import re
from datetime import date
from typing import NamedTuple

from memsync_pipeline.enrich.titles.naming import READ_LENGTH
from memsync_pipeline.enrich.titles.phrases import Text, find_phrases, in_prose, key_of
from memsync_pipeline.model.evidence import ALL_TOPICS, RECALLS, Memory
from memsync_pipeline.model.times import day_date, day_number
from memsync_pipeline.synthesis.facts import Facts
from memsync_pipeline.synthesis.sample import Sample, in_time_order
from memsync_pipeline.synthesis.themes.titles import Titles
from memsync_pipeline.synthesis.wording import clip, marked
from memsync_pipeline.text.figures import DATE

MIN_RECALLS = 3
LONGEST_PAUSE = 14
"""Days without a recall that end a run of attention."""
LAPSED_AFTER = 45
"""Days before the scope's newest activity after which a run no longer leads the summary."""
_NOUN = re.compile(r"\b[Tt]he (\w+)(?=[,.;:!?](?!\w)|$)")
"""One word between an article and the end of a clause."""


class Plan(NamedTuple):
    memory: Memory
    sentence: str


class Focus(NamedTuple):
    """A subject that was recalled day after day. It may span topics."""

    name: str
    topic_id: int
    """The most recalled of its topics."""
    memories: list[Memory]
    recalls: int
    users: int
    days: int
    first_day: date
    last_day: date
    plan: Plan | None


def find_plan(memories: list[Memory], facts: Facts) -> Plan | None:
    """The dated plan that was recalled, else the newest; never one that has been replaced."""
    plans = [plan for memory in memories if memory.memory_id not in facts.replaced and (plan := _plan(memory))]

    def merit(plan: Plan) -> tuple[object, ...]:
        return not plan.memory.risk_kind, plan.memory.recall_count > 0, in_time_order(plan.memory)

    return max(plans, key=merit, default=None)


def _plan(memory: Memory) -> Plan | None:
    if "plan" in memory.analysis:
        return Plan(memory, marked(memory, memory.analysis["plan"]))
    # In a memory that is recalled again and again, a bare date is the plan: "Cutover: 4 August".
    parts = (*(() if memory.risk_kind else (memory.text,)), *memory.key_points) if memory.recall_count > 1 else ()
    return next((Plan(memory, clip(part)) for part in parts if DATE.search(part)), None)


def find_focus(sample: Sample, titles: Titles, facts: Facts) -> Focus | None:
    evidence = sample.evidence
    if not evidence.as_of or (RECALLS, ALL_TOPICS) not in evidence.series:
        return None
    today = day_number(evidence.as_of)
    daily = {
        topic: dict(zip(series.days.tolist(), series.counts.tolist(), strict=True))
        for topic in sample.by_topic
        if (series := evidence.series.get((RECALLS, topic))) and series.days[-1] >= today - LAPSED_AFTER
    }
    if not daily:
        return None
    lately = {topic: sum(n for day, n in days.items() if day >= today - LAPSED_AFTER) for topic, days in daily.items()}
    top = max(sorted(lately), key=lambda topic: lately[topic])
    name, topics, related = _subject(sample, titles, top, sorted(daily))
    if not name:
        return None

    counts: dict[int, int] = {}
    for topic in topics:
        for day, count in daily[topic].items():
            counts[day] = counts.get(day, 0) + count
    run = _last_run(sorted(counts))
    recalls = sum(counts[day] for day in run)
    if recalls < MIN_RECALLS or len(run) < 2:
        return None
    plan = find_plan(related, facts)
    users = max(sample.total(RECALLS, topic).users for topic in topics)
    return Focus(name, top, related, recalls, users, len(run), day_date(run[0]), day_date(run[-1]), plan)


def _subject(sample: Sample, titles: Titles, top: int, recalled: list[int]) -> tuple[str, list[int], list[Memory]]:
    """The name, the recalled topics and the memories of the subject that the topic `top` belongs to."""
    own = sample.by_topic[top]
    consulted = [memory for topic in recalled for memory in sample.by_topic[topic] if memory.recall_count]
    consulted += [memory for memory in own[:10] if not memory.recall_count]
    texts = {memory.memory_id: Text(memory.text[:READ_LENGTH]) for memory in sample.citable}
    common = _common_nouns([Text(memory.text[:READ_LENGTH]) for memory in own if memory.recall_count])
    # Each word of a subject may be the link: "wedding" in "wedding menu".
    marked_texts = [
        Text(texts[memory.memory_id].text, "", [*subjects, *" ".join(subjects).split()], memory.assessed)
        for memory in consulted
        for subjects in ([*memory.analysis.get("subjects", []), *common * (memory.topic_id == top)],)
    ]
    links = []
    for phrase in find_phrases(marked_texts):
        naming = [memory for memory in sample.citable if texts[memory.memory_id].has(phrase.key)]
        recalls = [memory for memory in naming if memory.recall_count]
        is_link = len(naming) > 1 and any(memory.topic_id == top for memory in recalls)
        if is_link and len(naming) - len(recalls) <= max(3, 0.2 * len(sample.citable)):
            merit = sum(memory.recall_count for memory in recalls), len(phrase.key), len(phrase.texts), phrase.key
            links.append((merit, in_prose(phrase, marked_texts), naming))
    if not links:
        return titles.in_prose(top), [top], own
    _, name, naming = max(links, key=lambda link: link[0])
    elsewhere = [memory for memory in naming if memory.topic_id != top]
    topics = [top, *(t for t in recalled if any(memory.topic_id == t and memory.recall_count for memory in elsewhere))]
    return name, topics, own + elsewhere


def _common_nouns(texts: list[Text]) -> list[str]:
    """Those that all of several texts have. The reader may not mark a word that is new to it."""
    nouns = {noun for text in texts for noun in _NOUN.findall(text.text)} if len(texts) > 2 else ()
    return sorted(noun for noun in nouns if all(text.has(key_of(noun)) for text in texts))


def _last_run(days: list[int]) -> list[int]:
    start = len(days) - 1
    while start and days[start] - days[start - 1] <= LONGEST_PAUSE:
        start -= 1
    return days[start:]
