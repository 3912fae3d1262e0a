"""Words the trends that the statistics found."""

from datetime import date

from memsync_pipeline.model.evidence import MEMORIES, Memory
from memsync_pipeline.model.snapshot import Window
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.trends.detection import Trend, find_trends
from memsync_pipeline.synthesis.wording import percent, period

CITED_PER_TREND = 5
_HEADINGS = {
    "memories": {"rising": "More on", "falling": "Less on", "new": "New subject:"},
    "recalls": {"rising": "Growing interest in", "falling": "Fading interest in", "new": "New interest in"},
}


def trend_points(survey: Survey, _groups: list[Group]) -> list[Point]:
    sample = survey.sample
    return [
        _point(survey, trend)
        for trend in find_trends(sample.evidence)
        if trend.topic_id in sample.by_topic and trend.topic_id not in sample.mostly_boilerplate
    ]


def _point(survey: Survey, trend: Trend) -> Point:
    in_prose = survey.titles.in_prose(trend.topic_id)
    before, now = trend.previous, trend.current
    window = before if trend.direction == "falling" else now

    def tells(memory: Memory) -> bool:
        if trend.stream == "recalls":
            return memory.recall_count > 0
        return bool(memory.created_at and window["start"] <= memory.created_at.date().isoformat() <= window["end"])

    members = survey.sample.by_topic[trend.topic_id]
    cited = ([memory for memory in members if tells(memory)] or members)[:CITED_PER_TREND]
    name = survey.titles.name(trend.topic_id) if (trend.stream, trend.direction) == ("memories", "new") else in_prose
    title = f"{_HEADINGS[trend.stream][trend.direction]} {name}"
    share = f"{percent(now['share'])} of {trend.stream} {_dates(now)} ({now['count']:,} of {now['total']:,})"
    if before["count"]:
        change = "down" if trend.direction == "falling" else "up"
        earlier = f"{change} from {percent(before['share'])} ({before['count']:,} of {before['total']:,})"
    else:
        earlier = f"against none of {before['total']:,}"
    text = f"It makes up {share}, {earlier} in the period before, {_dates(before)}."
    return Point(
        "trend",
        (trend.topic_id, trend.stream),
        title,
        text,
        [memory.memory_id for memory in cited],
        confidence=trend.confidence,
        rationale="The topic's share changed between two windows by more than chance and bursts explain.",
        topic_id=trend.topic_id,
        total=survey.sample.total(MEMORIES, trend.topic_id)._replace(
            users=survey.sample.total(trend.stream, trend.topic_id).users
        ),
        unquoted=(title, text),
        details={
            "direction": trend.direction,
            "stream": trend.stream,
            "previous_window": before,
            "current_window": now,
        },
        name=in_prose,
    )


def _dates(window: Window) -> str:
    return period(date.fromisoformat(window["start"]), date.fromisoformat(window["end"]))
