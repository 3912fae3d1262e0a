"""The executive summary: what a scope is about, what needs attention, and what to doubt."""

import re
from collections.abc import Iterator
from datetime import date

from memsync_pipeline.model.evidence import ALL_TOPICS, Memory
from memsync_pipeline.model.snapshot import InsightKind, Statements
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import NO_TOTAL, in_time_order
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.attention import Focus, find_plan
from memsync_pipeline.synthesis.wording import (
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

ENOUGH_SAID = 650
"""Characters after which a summary leaves its doubts to their own list."""

_SAYS_WHAT_IT_IS = re.compile(
    r"\b(?<!This )(?:is|are) (?:an?|the|building|developing)\b|\b[Ww]e (?:\w+ ){0,2}(?:build|propose|creat|develop)"
)


class Summary:
    """Written from the insights that the snapshot shows. `quotes` holds the memories that it quotes itself."""

    def __init__(
        self, survey: Survey, groups: list[Group], points: dict[InsightKind, list[Point]], statements: list[Statements]
    ) -> None:
        self._survey, self._sample, self._points = survey, survey.sample, points
        self._size, self._main = survey.sample.size, groups[0]
        self._owner = survey.sample.owners.get(survey.sample.evidence.scope.user_id or "")
        self._may_quote = survey.sample.min_users == 1
        self._told_risk: Point | None = None
        self.quotes: dict[int, str] = {}
        self.text = " ".join(filter(None, self._sentences(statements)))
        is_pitch = self._main.profile.lead == "skepticism"
        if is_pitch or len(self.text) < ENOUGH_SAID:
            self.text = f"{self.text} {self._main_doubt(always=is_pitch)}".strip()

    def _sentences(self, statements: list[Statements]) -> Iterator[str]:
        lead, focus = self._main.profile.lead, self._survey.focus
        yield self._subjects()
        if self._may_quote:
            if lead == "skepticism" and self._size.users == 1:
                yield self._pitch()
            if focus:
                yield from self._attention(focus)
            if lead == "confidence_levels":
                for entry in statements:
                    self.quotes[entry["memory_ids"][0]] = clip(self._sample.by_id[entry["memory_ids"][0]].text)
                    yield entry["text"]
            yield self._latest_change() or (self._plan() if lead == "plan" and not focus else "")
        yield self._trend()
        yield self._main_risk()
        yield self._decisions()

    def _quote(self, memory: Memory, words: str) -> str:
        self.quotes[memory.memory_id] = words
        return quoted(words, memory if self._size.first_day != self._size.last_day else None)

    def _quote_of(self, point: Point) -> str:
        memory = self._sample.by_id[point.memory_ids[0]]
        return self._quote(memory, point.quotes.get(memory.memory_id) or clip(memory.text))

    def _current_memories(self) -> list[Memory]:
        return sorted(self._survey.standing(self._main.memories), key=in_time_order)

    def _subjects(self) -> str:
        themes, size = self._points["theme"], self._size
        if not themes and not self._may_quote:
            return f"No subject is shared by at least {self._sample.min_users} users, so none is shown."
        when = ""
        if size.first_day and size.last_day:
            when = f" ({period(size.first_day, size.last_day).split(' ', 1)[1]})"
        if size.users > 1 and themes and (themes[0].total or NO_TOTAL).users > 1:
            return f"Across {size.users:,} users{when}, {self._shared_subjects(themes)}."

        profile = self._main.profile
        if size.users > 1:
            subject = f"The memories of {size.users:,} users{when} are"
        elif profile.lead in ("skepticism", "confidence_levels") and size.first_day == size.last_day:
            subject = f"The {profile.label}{when} is"
        elif size.n == 1:
            subject = f"The one memory{when} is"
        else:
            subject = f"{self._owner}'s memories{when} are" if self._owner else f"The memories{when} are"
        if not themes:
            slight = ALL_TOPICS in self._sample.mostly_boilerplate
            return f"{subject} {'mostly pleasantries and notices' if slight else 'too varied to show a theme'}."
        first, second = ((theme.total or NO_TOTAL).n for theme in (themes[0], themes[min(1, len(themes) - 1)]))
        name = self._survey.titles.in_prose(themes[0].topic_id or 0)
        if first == size.n:
            return f"{subject} {'all ' * (size.n > 1)}about {name}."
        share = f"({first:,} of {counted(size.n, 'memory')})"
        if first * 2 > size.n:
            return f"{subject} mostly about {name} {share}{self._then(themes)}."
        if first >= max(2, 0.2 * size.n) and (first > second or len(themes) == 1):
            whose = subject.rsplit(" ", 1)[0]
            whose = whose if self._owner and whose.startswith(self._owner) else whose[0].lower() + whose[1:]
            return f"The main subject of {whose} is {name} {share}{self._then(themes)}."
        names = listed(self._short_names(themes[:3]))
        return f"{subject} about {'many things, chiefly ' * (len(themes) > 4)}{names}."

    def _shared_subjects(self, themes: list[Point]) -> str:
        """A small or mixed topic gathers users by chance, so size and coherence count beside breadth."""
        titles = self._survey.titles
        shared = [(theme.topic_id or 0, theme.total) for theme in themes if theme.total and theme.total.users > 1]
        shared.sort(key=lambda pair: -pair[1].users * pair[1].n ** 0.5 * (0.2 + titles.coherence(pair[0])))
        names = {titles.in_prose(topic, short=len(shared) > 1): total.users for topic, total in reversed(shared[:3])}
        told = [f"{name} ({counted(users, 'user')})" for name, users in sorted(names.items(), key=lambda n: -n[1])]
        if set(names.values()) == {self._size.users}:
            return f"everyone writes about {listed(list(names)[::-1])}"
        return f"the main shared {'subjects are' if len(told) > 1 else 'subject is'} {listed(told)}"

    def _then(self, themes: list[Point]) -> str:
        rest = self._short_names(themes[:3])[1:]
        return f", followed by {listed(rest)}" if rest else ""

    def _short_names(self, themes: list[Point]) -> list[str]:
        """Of the themes that have more than one memory, if any has."""
        themes = [theme for theme in themes if (theme.total or NO_TOTAL).n > 1] or themes
        names: dict[str, str] = {}
        for theme in themes:
            name = self._survey.titles.in_prose(theme.topic_id or 0, short=True)
            names.setdefault(name.removeprefix("the "), name)
        return list(names.values())

    def _pitch(self) -> str:
        opening = self._current_memories()[:4]
        first = next((memory for memory in opening if _SAYS_WHAT_IT_IS.search(memory.text[:150])), None)
        return f"In its own words: {self._quote(first, clip(first.text))}." if first else ""

    def _attention(self, focus: Focus) -> Iterator[str]:
        who = "they have" if self._size.users > 1 else f"{self._owner or 'this user'} has"
        if self._size.users > 1 and focus.users < self._size.users:
            who = f"{counted(focus.users, 'user', spell=True)} {'has' if focus.users == 1 else 'have'}"
        length = duration((focus.last_day - focus.first_day).days + 1)
        yield (
            f"For {length}, {period(focus.first_day, focus.last_day)}, {who} kept coming back to {focus.name} "
            f"(recalled {focus.recalls:,} times on {counted(focus.days, 'day')})."
        )
        if focus.plan:
            yield f"The plan: {self._quote(*focus.plan)}."
        related = {memory.memory_id for memory in focus.memories}
        self._told_risk = next((risk for risk in self._points["risk"] if risk.memory_ids[0] in related), None)
        if self._told_risk:
            yield f"The open risk{self._what_risk(self._told_risk, 'is')}."

    def _latest_change(self) -> str:
        replaced = self._survey.facts.replaced
        changes = [change for change in replaced.values() if change.new.memory_id not in replaced]
        if not changes:
            return ""
        old, new, fact = max(changes, key=lambda change: in_time_order(change.new))
        if new.memory_id in self.quotes:
            return ""
        self.quotes.setdefault(old.memory_id, clip(old.text))
        return f"An earlier fact no longer holds; the current one is {self._quote(new, fact)}."

    def _plan(self) -> str:
        plan = find_plan(self._current_memories()[-20:], self._survey.facts)
        return f"The latest dated plan: {self._quote(*plan)}." if plan else ""

    def _trend(self) -> str:
        focus = self._survey.focus
        for trend in self._points["trend"]:
            stream, before, now = (trend.details[key] for key in ("stream", "previous_window", "current_window"))
            if focus and self._may_quote and stream == "recalls":
                continue  # The sentence on recalls has told it.
            opening = f"Since {day(date.fromisoformat(now['start']))}, the share of {stream} about {trend.name} has"
            verb = "fallen" if trend.details["direction"] == "falling" else "risen"
            earlier, later = (percent(window["share"]) if window["count"] else "nothing" for window in (before, now))
            return f"{opening} {verb} from {earlier} to {later}."
        return ""

    def _what_risk(self, risk: Point, verb: str = "concerns") -> str:
        words = risk.quotes.get(risk.memory_ids[0], "").strip("….")
        if not self._may_quote or (words and words in self.quotes.get(risk.memory_ids[0], "")):
            return f" {verb} {risk.name}" if risk.name else f": {risk.title}"
        if not risk.quotes:
            return f": {risk.text.rstrip('.')}"
        return (f" {verb} {risk.name}" if risk.name else "") + f": {self._quote_of(risk)}"

    def _main_risk(self) -> str:
        risks = self._points["risk"]
        if not risks or risks[0] is self._told_risk:
            return ""
        risk, total = risks[0], risks[0].total or NO_TOTAL
        if total.users > 1:
            return (
                f"The most widely shared risk ({total.users:,} of {self._size.users:,} users){self._what_risk(risk)}."
            )
        opening = (
            "Another risk" if self._told_risk else "The main risk" if risk.confidence >= 0.55 else "A possible risk"
        )
        text = f"{opening}{self._what_risk(risk)}."
        if risk.quotes and total.first_day and total.last_day and total.first_day != total.last_day:
            text += f" It was raised {times(total.n)} {period(total.first_day, total.last_day)}."
        return text

    def _decisions(self) -> str:
        """The why plane's findings, where another risk has taken the lead."""
        risks = self._points["risk"]
        shaken = [risk for risk in risks if risk.details.get("category", "").endswith("_decision")]
        if not shaken or shaken[0] is risks[0] or not self._may_quote:
            return ""
        return f"A recorded decision needs another look: {shaken[0].text}"

    def _main_doubt(self, *, always: bool) -> str:
        for doubt in self._points["skepticism"][:2]:
            heading = doubt.title.partition(":")[0]
            heading = heading[:1].lower() + heading[1:]
            if not self._may_quote:
                return f"The most widely shared doubt: {heading}."
            if doubt.name:
                return doubt.name
            if not doubt.quotes:
                return f"One thing to doubt: {doubt.text}"
            if doubt.memory_ids[0] not in self.quotes and doubt.confidence >= (0.45 if always else 0.6):
                return f"One statement to read with care ({heading}): {self._quote_of(doubt)}."
        return ""
