"""Words the trends that the statistics found: spikes, rising problems, and shares that changed."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from statistics import fmean

from memsync_pipeline.model.evidence import MEMORIES, RISKS, Memory
from memsync_pipeline.model.snapshot import Window
from memsync_pipeline.model.themes import Spike, Theme
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.trends.detection import Trend, find_trends, find_worsening
from memsync_pipeline.synthesis.wording import clip, counted, day, percent, period, quoted
from memsync_pipeline.text.tokens import words

CITED_PER_TREND = 5
MAX_WORSENING = 2
EXAMPLE_LENGTH = 60
SPIKE_CONFIDENCE = 0.9
_HEADINGS = {
    "memories": {"rising": "More on", "falling": "Less on", "new": "New subject:"},
    "recalls": {"rising": "Growing interest in", "falling": "Fading interest in", "new": "New interest in"},
}
_RATIONALES = {
    "spike": "On one day, many users wrote about it, far beyond its usual share and count.",
    "problems": "The share of its memories that name a problem rose by more than chance and bursts explain.",
    "share": "Its share changed between two windows by more than chance and bursts explain.",
}


def trend_points(survey: Survey, _groups: list[Group]) -> list[Point]:
    evidence, titles = survey.sample.evidence, survey.titles

    def subject(key: int) -> Theme | None:
        """A theme's only topic is that theme. Among a tenant's many topics, one without a title is mostly a mixture."""
        theme = titles.themes.get(key) or titles.parents.get(key)
        if theme is None or (key != theme.id and theme.topic_ids != [key]):
            return None
        return theme if titles.is_named(theme) or (not survey.sample.is_tenant and len(theme.children) < 2) else None

    spikes = [(theme, spike) for spike in evidence.spikes if (theme := titles.themes.get(spike.theme_id))]
    points = [_spike(survey, theme, spike) for theme, spike in spikes if spike.users >= survey.sample.min_users]
    worse = [
        _worsening(survey, theme, trend) for trend in find_worsening(evidence) if (theme := subject(trend.topic_id))
    ]
    trends = [(theme, trend) for trend in find_trends(evidence) if (theme := subject(trend.topic_id))]
    points += worse[:MAX_WORSENING] + [_share(survey, *pair) for pair in _untold(trends, spikes)]
    return [point for point in points if point and point.memory_ids]


def _untold(trends: list[tuple[Theme, Trend]], spikes: list[tuple[Theme, Spike]]) -> Iterator[tuple[Theme, Trend]]:
    """Leave out what a spike explains, and the weaker of a theme and its topic that moved together."""
    told: set[tuple[int, str, bool]] = set()
    for theme, trend in trends:
        falls = trend.direction == "falling"
        high = trend.previous if falls else trend.current
        in_spikes = sum(
            spike.n
            for other, spike in spikes
            if high["start"] <= spike.day.isoformat() <= high["end"] and set(other.topic_ids) & set(theme.topic_ids)
        )
        moves = {(topic_id, trend.stream, falls) for topic_id in theme.topic_ids}
        if told.isdisjoint(moves) and (trend.stream != MEMORIES or 3 * in_spikes < high["count"]):
            told |= moves
            yield theme, trend


def _share(survey: Survey, theme: Theme, trend: Trend) -> Point | None:
    before, now = trend.previous, trend.current
    falls = trend.direction == "falling"
    members = _members(survey, theme)
    recalled = [memory for memory in members if memory.recall_count]
    cited = (recalled if trend.stream == "recalls" else _within(members, before if falls else now)) or members
    if not (name := _name(survey, theme, cited)):
        return None
    text = f"It makes up {percent(now['share'])} of {trend.stream} {_dates(now)} {_compared(before, now)}."
    change = f"{'fallen' if falls else 'risen'} from {_amount(before)} to {_amount(now)}"
    sentence = f"Since {_start(now)}, the share of {trend.stream} about {name} has {change}."
    title = f"{_HEADINGS[trend.stream][trend.direction]} {name}"
    return _point(survey, theme, trend, "share", (title, text, sentence), cited)


def _worsening(survey: Survey, theme: Theme, trend: Trend) -> Point | None:
    before, now = trend.previous, trend.current
    problems = [memory for memory in _members(survey, theme) if RISKS in memory.signals]
    cited = _within(problems, now) or problems
    if not (name := _name(survey, theme, cited)):
        return None
    text = f"Problems make up {percent(now['share'])} of its memories {_dates(now)} {_compared(before, now)}."
    change = f"risen from {_amount(before)} to {_amount(now)} of the memories about {name}"
    told = f"More problems with {name}", text, f"Since {_start(now)}, problems have {change}."
    return _point(survey, theme, trend, "problems", told, cited)


def _spike(survey: Survey, theme: Theme, spike: Spike) -> Point | None:
    cited = [memory for memory in _members(survey, theme) if memory.memory_id in spike.memory_ids]
    # Where most may not be quoted, the rest are no example of them.
    if not (name := _name(survey, theme, cited if 2 * len(cited) > len(spike.memory_ids) else [])):
        return None
    before = _window(spike.usual_from, spike.day - timedelta(1), spike.usual_count, spike.usual_total)
    now = _window(spike.day, spike.day, spike.n, spike.total)
    is_new = survey.sample.total(MEMORIES, theme.id).first_day == spike.day
    trend = Trend(theme.id, "memories", "new" if is_new else "rising", before, now, SPIKE_CONFIDENCE)
    users = counted(spike.users, "user")
    text = f"{users} wrote about it {_dates(now)}: {percent(now['share'])} of the day {_compared(before, now)}."
    sentence = f"Memories about {name} jumped {_dates(now)}, to {_amount(now)} of the day from {_amount(before)}."
    return _point(survey, theme, trend, "spike", (f"Spike in {name}", text, sentence), cited or _members(survey, theme))


def _name(survey: Survey, theme: Theme, cited: list[Memory]) -> str:
    """A subject without a title is news too. It is named by the most typical of those cited, if any may be quoted."""
    if survey.titles.is_named(theme):
        return survey.titles.in_prose(theme.id)
    if survey.sample.min_users > 1 or not cited:
        return ""
    uses = Counter(word for memory in cited for word in set(words(memory.text)))
    example = max(cited[:CITED_PER_TREND], key=lambda memory: fmean([1, *map(uses.__getitem__, words(memory.text))]))
    return f"things like {quoted(clip(example.text, EXAMPLE_LENGTH))}"


def _point(
    survey: Survey, theme: Theme, trend: Trend, category: str, told: tuple[str, str, str], cited: list[Memory]
) -> Point:
    """`told` holds the title, the text, and a sentence for the summary."""
    title, text, sentence = told
    sample, parent = survey.sample, survey.titles.parents.get(theme.topic_ids[0], theme)
    return Point(
        "trend",
        (theme.id, {"share": trend.stream, "spike": trend.current["start"]}.get(category, category)),
        title,
        text,
        [memory.memory_id for memory in cited[:CITED_PER_TREND]],
        confidence=trend.confidence,
        rationale=_RATIONALES[category],
        topic_id=theme.topic_ids[0],
        total=sample.total(MEMORIES, theme.id)._replace(users=sample.total(trend.stream, theme.id).users),
        unquoted=(title, text),
        details={
            "category": category,
            "theme_id": parent.id,
            "topic_ids": theme.topic_ids,
            "direction": trend.direction,
            "stream": trend.stream,
            "previous_window": trend.previous,
            "current_window": trend.current,
        },
        name=sentence,
    )


def _members(survey: Survey, theme: Theme) -> list[Memory]:
    return [memory for topic in theme.topic_ids for memory in survey.sample.by_topic.get(topic, ())]


def _within(memories: list[Memory], window: Window) -> list[Memory]:
    return [m for m in memories if m.created_at and window["start"] <= m.created_at.date().isoformat() <= window["end"]]


def _window(start: date, end: date, count: int, total: int) -> Window:
    return Window(start=start.isoformat(), end=end.isoformat(), count=count, total=total, share=round(count / total, 4))


def _compared(before: Window, now: Window) -> str:
    earlier = f"against none of {before['total']:,}"
    if before["count"]:
        change = "down" if now["share"] < before["share"] else "up"
        earlier = f"{change} from {percent(before['share'])} ({before['count']:,} of {before['total']:,})"
    return f"({now['count']:,} of {now['total']:,}), {earlier} in the period before, {_dates(before)}"


def _amount(window: Window) -> str:
    return percent(window["share"]) if window["count"] else "none"


def _start(window: Window) -> str:
    return day(date.fromisoformat(window["start"]))


def _dates(window: Window) -> str:
    return period(date.fromisoformat(window["start"]), date.fromisoformat(window["end"]))
