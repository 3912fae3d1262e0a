"""The executive summary: what a scope is about, what needs attention, and what to doubt."""

from collections.abc import Iterator

from memsync_pipeline.model.evidence import ALL_TOPICS, GRAVE, RISKS, Memory
from memsync_pipeline.model.snapshot import InsightKind, Statements
from memsync_pipeline.synthesis.confidence import unassessed_share
from memsync_pipeline.synthesis.drafts import Point
from memsync_pipeline.synthesis.routing import Group
from memsync_pipeline.synthesis.sample import NO_TOTAL, in_time_order
from memsync_pipeline.synthesis.survey import Survey
from memsync_pipeline.synthesis.themes.attention import Focus, find_plan
from memsync_pipeline.synthesis.wording import (
    clip,
    counted,
    duration,
    listed,
    percent,
    period,
    quoted,
    times,
)

ENOUGH_SAID, ENOUGH_OF_MANY = 650, 420
"""Characters after which a summary leaves the rest to the lists: of one user's memories, and of several users'."""
FEW = 50
"""Of fewer memories, a count says more than a share."""
SMALL_TEAM = 10
MIN_PITCH = 60
"""Characters. What comes before the first memory of this length is a heading."""


class Summary:
    """Written from the insights that the snapshot shows. `quotes` holds the memories that it quotes itself."""

    def __init__(
        self, survey: Survey, groups: list[Group], points: dict[InsightKind, list[Point]], statements: list[Statements]
    ) -> None:
        self._survey, self._sample, self._points = survey, survey.sample, points
        self._size, self._main = survey.sample.size, groups[0]
        self._may_quote = survey.sample.min_users == 1
        self._told_risk: Point | None = None
        self.quotes: dict[int, str] = {}
        if self._size.users > 1:
            self.text = self._overview(statements)
            return
        self.text = " ".join(filter(None, self._sentences(statements)))
        is_pitch = self._main.profile.lead == "skepticism"
        if is_pitch or len(self.text) < ENOUGH_SAID:
            self.text = f"{self.text} {self._main_doubt(always=is_pitch)}".strip()

    def _overview(self, statements: list[Statements]) -> str:
        """Of several users: what most of it is about, what changed and what is gravest; more only if that is short."""
        told = [self._subjects(), *self._changes()[:2], self._troubled_theme()]
        # Among many memories in another language, most of those that were read only passed for English.
        if self._size.n < FEW or unassessed_share(self._sample) <= 0.7:
            told += self._main_risk(), self._graver_risk(), self._leaving()
        text = " ".join(filter(None, told))
        extras = self._extras(statements)
        while len(text) < ENOUGH_OF_MANY and (sentence := next(extras, None)) is not None:
            text = f"{text} {sentence}".strip()
        return text

    def _extras(self, statements: list[Statements]) -> Iterator[str]:
        lead, focus = self._main.profile.lead, self._survey.focus
        if self._may_quote:
            if focus:
                yield self._coming_back(focus)
            if lead == "confidence_levels":
                yield from self._statements(sorted(statements, key=lambda entry: entry["statement"] != "guided")[:1])
            yield self._latest_change()
        yield self._decisions()
        # In a crowd, one doubtful remark is not news.
        if lead == "skepticism" or self._size.n < 2 * FEW:
            yield self._main_doubt(always=lead == "skepticism")

    def _sentences(self, statements: list[Statements]) -> Iterator[str]:
        lead, focus = self._main.profile.lead, self._survey.focus
        yield self._subjects()
        if self._may_quote:
            yield self._untitled()
            if lead == "skepticism":
                yield self._pitch()
            if focus:
                yield from self._attention(focus)
            if lead == "confidence_levels":
                yield from self._statements(statements)
            yield self._latest_change() or (self._plan() if lead == "plan" and not focus else "")
        yield from self._changes()
        yield self._main_risk()
        yield self._graver_risk()
        yield self._decisions()

    def _statements(self, statements: list[Statements]) -> Iterator[str]:
        for entry in statements:
            self.quotes[entry["memory_ids"][0]] = clip(self._sample.by_id[entry["memory_ids"][0]].text)
            yield entry["text"]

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
        profile = self._main.profile
        if size.users > 1:
            subject = f"The {size.n:,} memories of {size.users:,} users{when} are"
        elif profile.lead in ("skepticism", "confidence_levels") and size.first_day == size.last_day:
            subject = f"The {profile.label}{when} is"
        else:
            subject = f"The one memory{when} is" if size.n == 1 else f"The {size.n:,} memories{when} are"
        if not themes:
            slight = ALL_TOPICS in self._sample.mostly_boilerplate
            return f"{subject} {'mostly pleasantries and notices' if slight else 'too varied to show a theme'}."

        # A title is only ever the object of "about", which suits a noun phrase of any number or language.
        sizes = {theme.name or theme.title: (theme.total or NO_TOTAL).n for theme in themes[:3]}
        sizes = {name: n for name, n in sizes.items() if n > 1} or sizes
        told = [
            f"{name} ({percent(n / size.n) if size.n >= FEW else n})" if n > 1 else name
            for name, n in sorted(sizes.items(), key=lambda theme: -theme[1])
        ]
        if max(sizes.values()) == size.n:
            return f"{subject} {'all ' * (size.n > 1)}about {next(iter(sizes))}."
        if 2 * max(sizes.values()) > size.n:
            return f"{subject} mostly about {told[0]}{f', followed by {listed(told[1:])}' * (len(told) > 1)}."
        if 2 * sum(sizes.values()) > size.n:
            return f"{subject} {'mostly ' * (sum(sizes.values()) < size.n)}about {listed(told)}."
        return f"{subject} about {'many' if size.n >= FEW else 'several'} things, chiefly {listed(told)}."

    def _untitled(self) -> str:
        """A large topic that no title fits is among no themes, and leaving it out here would mislead."""
        themes = self._sample.evidence.themes
        if self._size.n < FEW or not (themes and self._points["theme"]):
            return ""
        if len(themes[0].children) > 1 or self._survey.titles.is_named(themes[0]):
            return ""
        typical = self._survey.standing(filter(None, map(self._sample.by_id.get, themes[0].name.typical)))
        if not typical:
            return ""
        example = self._quote(typical[0], clip(typical[0].text))
        return f"No title fits the largest group ({percent(themes[0].memory_count / self._size.n)}), as in {example}."

    def _pitch(self) -> str:
        opening = self._current_memories()[:4]
        first = next((memory for memory in opening if len(memory.text) >= MIN_PITCH), None)
        return f"In its own words: {self._quote(first, clip(first.text))}." if first else ""

    def _coming_back(self, focus: Focus) -> str:
        who = "they have" if self._size.users > 1 else "this user has"
        if self._size.users > 1 and focus.users < self._size.users:
            who = f"{counted(focus.users, 'user', spell=True)} {'has' if focus.users == 1 else 'have'}"
        length = duration((focus.last_day - focus.first_day).days + 1)
        return (
            f"For {length}, {period(focus.first_day, focus.last_day)}, {who} kept coming back to {focus.name} "
            f"(recalled {focus.recalls:,} times on {counted(focus.days, 'day')})."
        )

    def _attention(self, focus: Focus) -> Iterator[str]:
        yield self._coming_back(focus)
        if focus.plan:
            yield f"The plan: {self._quote(*focus.plan)}."
        related = {memory.memory_id for memory in focus.memories}
        self._told_risk = next((risk for risk in self._points["risk"] if risk.memory_ids[0] in related), None)
        if self._told_risk:
            evidence = self._sample.evidence
            # A guarded scope's count leaves out the private ones.
            is_alone = max(evidence.open_risks, len(self._points["risk"])) == 1 and not evidence.is_guarded
            yield f"{'The' if is_alone else 'One'} open risk{self._what_risk(self._told_risk)}."

    def _latest_change(self) -> str:
        replaced = self._survey.facts.replaced
        changes = [change for change in replaced.values() if change.new.memory_id not in replaced]
        # In a crowd, one user's changed fact is not what the tenant is about.
        if not changes or self._size.users > (SMALL_TEAM if self._size.n < FEW else 1):
            return ""
        old, new, fact = max(changes, key=lambda change: in_time_order(change.new))
        if new.memory_id in self.quotes:
            return ""
        self.quotes.setdefault(old.memory_id, clip(old.text))
        return f"An earlier fact seems to have changed; the latest is {self._quote(new, fact)}."

    def _plan(self) -> str:
        plan = find_plan(self._current_memories()[-20:], self._survey.facts)
        return f"The latest dated plan: {self._quote(*plan)}." if plan else ""

    def _changes(self) -> list[str]:
        """The strongest trend of each category. The sentence on recalls has told theirs."""
        is_told = self._survey.focus and self._may_quote
        trends = [trend for trend in self._points["trend"] if not (is_told and trend.details["stream"] == "recalls")]
        return list({trend.details["category"]: trend.name for trend in reversed(trends)}.values())[::-1]

    def _troubled_theme(self) -> str:
        """Where problems gather, if they do."""
        usual = self._sample.total(RISKS).n / self._size.n
        shares = {
            theme.name: self._sample.total(RISKS, theme.details["theme_id"]).n / theme.total.n
            for theme in self._points["theme"]
            if theme.name and theme.total and theme.total.n >= FEW / 2 and "theme_id" in theme.details
        }
        name = max(shares, key=shares.__getitem__, default="")
        if len(shares) < 3 or shares[name] < max(1.5 * usual, 0.25):
            return ""
        compared = f"{percent(shares[name])}, against {percent(usual)} overall"
        return f"Problems are commonest in the memories about {name}: {compared}."

    def _what_risk(self, risk: Point) -> str:
        """What follows "the risk"."""
        words = risk.quotes.get(risk.memory_ids[0], "").strip("….")
        if not self._may_quote:
            return f" concerns {risk.name}" if risk.name else f" is a {risk.title.lower()}"
        if words and words in self.quotes.get(risk.memory_ids[0], ""):
            return f" is {risk.name or quoted(risk.title)}"
        return f" is this: {self._quote_of(risk) if risk.quotes else risk.text.rstrip('.')}"

    def _main_risk(self) -> str:
        risks = self._points["risk"]
        if not risks or risks[0] is self._told_risk:
            return ""
        risk, total = risks[0], risks[0].total or NO_TOTAL
        if total.users > 1 or (total.users and self._size.users > 2):
            return f"The main risk, raised by {counted(total.users, 'user', spell=True)},{self._what_risk(risk)}."
        opening = (
            "Another risk" if self._told_risk else "The main risk" if risk.confidence >= 0.55 else "A possible risk"
        )
        text = f"{opening}{self._what_risk(risk)}."
        if risk.quotes and total.first_day and total.last_day and total.first_day != total.last_day:
            text += f" It was raised {times(total.n)} {period(total.first_day, total.last_day)}."
        return text

    def _graver_risk(self) -> str:
        """Where the main risk leads by its reach, and is not itself grave."""
        grave = [risk for risk in self._points["risk"] if risk.details.get("severity", 0) >= GRAVE]
        if not grave or any(risk is self._points["risk"][0] or risk is self._told_risk for risk in grave):
            return ""
        return f"The gravest{self._what_risk(max(grave, key=lambda risk: risk.details['severity']))}."

    def _leaving(self) -> str:
        users = self._sample.total("leaving").users
        is_open = any(risk.details.get("leaving_user_count") for risk in self._points["risk"])
        if not is_open or users < self._sample.min_users:
            return ""
        return f"{counted(users, 'user', spell=True).capitalize()} {'has' if users == 1 else 'have'} spoken of leaving."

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
