"""One point for each tracker that has matches in the scope."""

from collections.abc import Iterator, Mapping

from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES, Series
from memsync_pipeline.model.trackers import measure_of
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.trends.detection import Trend, share_trend
from memsync_pipeline.synthesis.wording import clause, counted, percent, period, quoted


def tracker_points(survey: Survey, _groups: list[Group]) -> Iterator[Point]:
    sample = survey.sample
    for tracker in sample.evidence.trackers:
        total = sample.total(measure_of(tracker.tracker_id))
        cited = [sample.by_id[key] for key in tracker.spans if key in sample.by_id]
        if not cited:
            continue
        quotes = {memory.memory_id: clause(memory.text, tracker.spans[memory.memory_id]) for memory in cited}
        extent = counted(total.n, "memory")
        if sample.size.users > 1:
            extent += f" from {total.users:,} of {counted(sample.size.users, 'user')}"
        extent += f" {'matches' if total.n == 1 else 'match'} {quoted(tracker.question)}"
        if total.first_day and total.last_day and total.first_day != total.last_day:
            extent += f" {period(total.first_day, total.last_day)}"
        extent += "."
        details: dict[str, object] = {"tracker": tracker.name}
        if trend := tracker_trend(sample.evidence.series, tracker.tracker_id):
            extent += f" {trend_sentence(trend)}"
            details |= {"direction": trend.direction, "stream": trend.stream}
            details |= {"previous_window": trend.previous, "current_window": trend.current}
        lead = "The newest: " if total.n > 1 and cited[0].created_at else ""
        yield Point(
            "tracker",
            (tracker.name,),
            tracker.name,
            f"{extent} {lead}{quoted(quotes[cited[0].memory_id], cited[0])}.",
            list(quotes),
            confidence=tracker.best_score,
            rationale="These memories are near the tracker's question in meaning, by its own cut-off.",
            total=total,
            strength=total.users + total.n / (total.n + 1),
            unquoted=(tracker.name, extent),
            quotes=quotes,
            details=details,
        )


def tracker_trend(series: Mapping[tuple[str, int], Series], tracker_id: int) -> Trend | None:
    own = series.get((measure_of(tracker_id), ALL_TOPICS))
    return None if own is None else share_trend(own, series[MEMORIES, ALL_TOPICS])


def trend_sentence(trend: Trend) -> str:
    before, now = percent(trend.previous["share"]), percent(trend.current["share"])
    return f"It is {trend.direction}: {now} of memories since {trend.current['start']}, against {before} before."
