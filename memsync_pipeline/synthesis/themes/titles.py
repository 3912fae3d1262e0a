"""The titles of a scope's themes and topics, as far as `min_users` lets them be shown."""

from collections.abc import Mapping

from memsync_pipeline.model.themes import Theme
from memsync_pipeline.synthesis.confidence import unassessed_share
from memsync_pipeline.synthesis.sample import Sample
from memsync_pipeline.synthesis.wording import capitalised


class Titles:
    def __init__(self, sample: Sample) -> None:
        evidence = sample.evidence
        everything = [each for theme in (*evidence.themes, *evidence.strays) for each in theme.with_children()]
        self.themes = {theme.id: theme for theme in everything}
        """Both levels, by id."""
        self.parents = {topic_id: theme for theme in evidence.themes for topic_id in theme.topic_ids}
        """For each topic in a theme, that theme. One that stands alone is its own."""
        self._is_foreign = unassessed_share(sample) > 0.5
        self._titles: dict[int, str] = {}
        used: set[str] = set()
        for theme in (*evidence.themes, *everything):
            title = theme.title_for(sample.min_users)
            if title and (theme.label or title not in used):
                self._titles[theme.id] = title
                used.update(() if theme.label else [title])

    def rename(self, titles: Mapping[int, str]) -> None:
        self._titles |= {
            key: title for key, title in titles.items() if key in self._titles and not self.themes[key].label
        }

    def is_named(self, theme: Theme) -> bool:
        return theme.id in self._titles

    def in_prose(self, theme_id: int | None) -> str:
        """Of a theme or topic; of a topic without a title, its theme's; else empty."""
        if (theme := self._named(theme_id)) is None:
            return ""
        title = self._titles[theme.id]
        if theme.label or title != theme.name.title:
            return title
        title = f"“{title}”" if self._is_foreign else "the " * theme.name.takes_article + title
        return title + " and related subjects" * theme.name.is_partial

    def name(self, theme_id: int | None) -> str:
        """As a heading."""
        if (theme := self._named(theme_id)) is None:
            return ""
        return self._titles[theme.id] if theme.label else capitalised(self._titles[theme.id])

    def _named(self, theme_id: int | None) -> Theme | None:
        candidates = self.themes.get(theme_id or 0), self.parents.get(theme_id or 0)
        return next((theme for theme in candidates if theme and theme.id in self._titles), None)

    def all(self) -> dict[int, str]:
        only_children = [theme.children[0].id for theme in self.themes.values() if len(theme.children) == 1]
        titles = {key: title for key in (*self._titles, *only_children) if (title := self.name(key))}
        return titles | {key: titles[t.id] for t in self.themes.values() if t.id in titles for key in t.merged}
