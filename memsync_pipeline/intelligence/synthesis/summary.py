"""The executive summary: what a scope is about, what needs attention, and what to doubt."""

import re
from collections.abc import Iterator
from datetime import date

from memsync_pipeline.intelligence.synthesis.attention import Focus, find_plan
from memsync_pipeline.intelligence.synthesis.drafts import Point
from memsync_pipeline.intelligence.synthesis.routing import Group
from memsync_pipeline.intelligence.synthesis.sample import in_time_order
from memsync_pipeline.intelligence.synthesis.survey import Survey
from memsync_pipeline.intelligence.synthesis.wording import (
    clip,
    counted,
    day,
    duration,
    listed,
    percent,
    period,
    quoted,
    times,
)
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.snapshot import InsightKind, Statements

_SAYS_WHAT_IT_IS = re.compile(
    r"\b(?:is|are) (?:a|an|the|building|developing)\b|\b(?:we|project) (?:\w+ ){0,2}(?:build|propose|creat|develop)",
    re.IGNORECASE,
)


class Summary:
    """Written from the insights that the snapshot shows. `quotes` holds the memories that it quotes itself."""

    def __init__(
        self, survey: Survey, groups: list[Group], points: dict[InsightKind, list[Point]], statements: list[Statements]
    ) -> None:
        self._survey, self._sample, self._points = survey, survey.sample, points
        self._may_quote = survey.sample.min_users == 1
        self.quotes: dict[int, str] = {}
        main = groups[0]
        lead = main.profile.lead
        several_voices = self._sample.size.users > 1
        sentences = [self._pitch(main)] if lead == "skepticism" and not several_voices else []
        sentences.append(self._subjects(main))
        focus = survey.focus if self._may_quote else None
        if focus:
            sentences += self._attention(focus)
        if self._may_quote:
            sentences += [entry["text"] for entry in statements if lead == "confidence_levels"]
            sentences.append(self._latest_change() or (self._plan(main) if lead == "plan" and not focus else ""))
        sentences += [self._trend(), self._main_risk(), self._main_doubt(always=lead == "skepticism")]
        self.text = " ".join(filter(None, sentences))

    def _quote(self, memory: Memory, words: str) -> str:
        self.quotes[memory.memory_id] = words
        size = self._sample.size
        return quoted(words, memory if size.first_day != size.last_day else None)

    def _quote_of(self, point: Point) -> str:
        memory = self._sample.by_id[point.memory_ids[0]]
        return self._quote(memory, point.quotes.get(memory.memory_id) or clip(memory.text))

    def _pitch(self, group: Group) -> str:
        opening = [
            memory for memory in sorted(group.memories, key=in_time_order) if "boilerplate" not in memory.signals
        ][:4]
        first = next((memory for memory in opening if _SAYS_WHAT_IT_IS.search(memory.text[:150])), None)
        if first is None or not self._may_quote or first.memory_id in self._survey.facts.replaced:
            return ""
        return f"In its own words: {self._quote(first, clip(first.text))}."

    def _subjects(self, group: Group) -> str:
        sample, size = self._sample, self._sample.size
        owner = sample.owners.get(sample.evidence.scope.user_id or "")
        if size.users > 1:
            subject = f"The memories of {counted(size.users, 'user')}"
        elif owner and group.profile.lead != "skepticism":
            subject = f"{owner}'s memories"
        else:
            subject = "The memories" if size.n > 1 else "The one memory"
        if size.first_day and size.last_day:
            one_day = size.first_day == size.last_day
            subject += f" of {day(size.last_day)}" if one_day else f" {period(size.first_day, size.last_day)}"
        verb = "are" if size.n > 1 else "is"
        themes = self._points["theme"]
        if not themes:
            if sample.min_users > 1:
                return f"No subject is shared by at least {sample.min_users} users, so none is shown."
            return f"{subject} {verb} {'too varied' if sample.citable else 'only pleasantries and notices, too slight'} to show a theme."
        first, *rest = (self._survey.titles.name(theme.topic_id or 0) for theme in themes[:3])
        total = themes[0].total or size
        if total.n == size.n:
            return f"{subject} {verb} {'all ' * (size.n > 1)}about {first}."
        if size.users > 1:
            who = (
                f"all {size.users:,}"
                if total.users == size.users > 2
                else "both"
                if total.users == size.users
                else f"{total.users:,} of them"
            )
            if total.users > 1:
                return f"{subject} meet most on {first} (shared by {who})" + (
                    f", then {listed(rest)}." if rest else "."
                )
        if total.n >= 0.25 * size.n and total.n > 1 and (not rest or total.n > (themes[1].total or size).n):
            most = "mostly" if total.n * 2 > size.n else "most often"
            return f"{subject} are {most} about {first} ({total.n:,} of {size.n:,})" + (
                f", then {listed(rest)}." if rest else "."
            )
        return f"{subject} {'range over several subjects, led by' if len(themes) > 3 else 'are about'} {listed([first, *rest])}."

    def _attention(self, focus: Focus) -> Iterator[str]:
        owner = self._sample.owners.get(self._sample.evidence.scope.user_id or "")
        who = "its users have" if self._sample.size.users > 1 else f"{owner or 'this user'} has"
        length = duration((focus.last_day - focus.first_day).days + 1)
        yield (
            f"For {length}, {period(focus.first_day, focus.last_day)}, {who} kept coming back to {focus.name} "
            f"(recalled {focus.recalls:,} times on {counted(focus.days, 'day')})."
        )
        if focus.plan:
            yield f"The plan: {self._quote(*focus.plan)}."
        related = {memory.memory_id for memory in focus.memories}
        if risk := next((risk for risk in self._points["risk"] if risk.memory_ids[0] in related), None):
            again = risk.memory_ids[0] in self.quotes
            yield f"The open risk is {risk.name or risk.title}" + ("." if again else f": {self._quote_of(risk)}.")

    def _latest_change(self) -> str:
        replaced = self._survey.facts.replaced
        changes = [change for change in replaced.values() if change.new.memory_id not in replaced]
        if not changes:
            return ""
        old, new, fact = max(changes, key=lambda change: in_time_order(change.new))
        if new.memory_id in self.quotes:
            return ""
        self.quotes.setdefault(old.memory_id, clip(old.text))
        return f"The latest change to an earlier fact: {self._quote(new, fact)}."

    def _plan(self, group: Group) -> str:
        memories = [memory for memory in group.memories if "boilerplate" not in memory.signals]
        plan = find_plan(sorted(memories, key=in_time_order)[-20:], self._survey.facts)
        return f"The latest dated plan: {self._quote(*plan)}." if plan else ""

    def _trend(self) -> str:
        focus = self._survey.focus
        for trend in self._points["trend"]:
            stream, before, now = (trend.details[key] for key in ("stream", "previous_window", "current_window"))
            if not (focus and stream == "recalls" and trend.topic_id == focus.topic_id):
                since = f"Since {day(date.fromisoformat(now['start']))}"
                if not before["count"]:
                    return f"{since}, {trend.name} has come from nothing to {percent(now['share'])} of {stream}."
                verb = "fallen" if trend.details["direction"] == "falling" else "risen"
                return (
                    f"{since}, the share of {stream} about {trend.name} has {verb} "
                    f"from {percent(before['share'])} to {percent(now['share'])}."
                )
        return ""

    def _main_risk(self) -> str:
        risks = self._points["risk"]
        if not risks or (any(key in self.quotes for key in risks[0].memory_ids[:1]) and self._survey.focus):
            return ""
        risk, size = risks[0], self._sample.size
        total = risk.total
        if total and total.users > 1:
            text = f"The most widely shared risk, raised by {total.users:,} of {size.users:,} users, is"
        else:
            text = "The main risk is" if risk.confidence >= 0.5 else "A possible risk is"
        text += f" {risk.name or risk.title}"
        if not self._may_quote or risk.memory_ids[0] in self.quotes:
            return f"{text}."
        text += f": {self._quote_of(risk)}"
        if total and total.users == 1 and total.first_day and total.last_day and total.first_day != total.last_day:
            text += f", raised {times(total.n)} {period(total.first_day, total.last_day)}"
        return f"{text}."

    def _main_doubt(self, *, always: bool) -> str:
        for doubt in self._points["skepticism"][:1]:
            if not self._may_quote:
                return f"Treat with care: {doubt.title[0].lower()}{doubt.title[1:]}."
            if doubt.details.get("category") == "conflict":
                return doubt.text.removesuffix(" Neither says that it corrects the other.")
            if doubt.memory_ids[0] not in self.quotes and (always or doubt.confidence >= 0.6):
                heading = doubt.title.partition(":")[0]
                return f"Read with care {self._quote_of(doubt)}: {heading[0].lower()}{heading[1:]}."
        return ""
