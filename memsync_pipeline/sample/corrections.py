"""Apply an analyst's renames, merges and hides to a scope's tree of themes. The stored grouping stays as it is."""

from collections.abc import Sequence

from memsync_pipeline.model.corrections import Correction
from memsync_pipeline.model.themes import Theme, Tree
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import select_in
from memsync_pipeline.store.scopes import ScopeState


def correct_tree(db: Db, state: ScopeState, tree: Tree, corrections: Sequence[Correction]) -> Tree:
    """It changes the themes of `tree`."""
    named = sorted({key for correction in corrections for key in correction.theme_ids})
    if not named:
        return tree
    editor = _Editor(tree, topics_under(db, state.tenant_id, named))
    before = {theme.id: set(theme.topic_ids) for theme in editor.everything()}
    for correction in corrections:
        if correction.action == "merge":
            editor.merge(correction.theme_ids)
        elif correction.action == "hide":
            editor.hide(correction.theme_ids[0])
        elif correction.title:
            editor.rename(correction.theme_ids[0], correction.title)
    for theme in editor.everything():
        theme.children.sort(key=_by_size)
        if set(theme.topic_ids) != before[theme.id]:
            theme.user_count = count_users(db, state, theme.topic_ids)
        if len(theme.children) == 1 and theme.children[0].id in editor.renamed and theme.id not in editor.renamed:
            _retitle(theme, theme.children[0].name.title)  # an only child is not shown apart from its theme
    return Tree(sorted(tree.themes, key=_by_size), sorted(tree.strays, key=_by_size), tree.size, editor.hidden)


def topics_under(db: Db, tenant_id: str, theme_ids: list[int]) -> dict[int, list[int]]:
    """The tenant's topics in each of these that is a parent theme."""
    query = "SELECT theme_id, topic_id FROM topics WHERE tenant_id = :tenant AND theme_id IN :ids ORDER BY topic_id"
    under: dict[int, list[int]] = {}
    for theme_id, topic_id in db.all(query, tenant=tenant_id, ids=theme_ids):
        under.setdefault(theme_id, []).append(topic_id)
    return under


def count_users(db: Db, state: ScopeState, topic_ids: list[int]) -> int:
    """The users with a memory in any of these topics. It reads a row for each user and topic."""
    query = "SELECT DISTINCT scope_id FROM leaders WHERE tenant_scope_id = :id AND topic_id IN :keys"
    return 1 if state.user_id else len({row[0] for row in select_in(db, query, topic_ids, id=state.scope_id)})


def _by_size(theme: Theme) -> tuple[int, int]:
    return -theme.memory_count, theme.id


def _retitle(theme: Theme, title: str) -> None:
    theme.label, theme.name = title, theme.name._replace(title=title, shared_title=title, takes_article=False)


class _Editor:
    """A user may have only some of the themes that a correction names, or only their topics."""

    def __init__(self, tree: Tree, under: dict[int, list[int]]) -> None:
        self._tree, self._under = tree, under
        self._joined: dict[int, set[int]] = {}
        """The ids that were merged into each."""
        self.renamed: set[int] = set()
        self.hidden: frozenset[int] = frozenset()

    def everything(self) -> list[Theme]:
        """Themes come before topics."""
        themes = self._tree.themes
        return [*themes, *(child for theme in themes for child in theme.children), *self._tree.strays]

    def rename(self, key: int, title: str) -> None:
        # Of merged topics, a user may have only the one that joined.
        ids = {key} if key in self._under else {key, *self._joined.get(key, ())}
        for theme in self.everything():
            if theme.id in ids:
                _retitle(theme, title)
                self.renamed.add(theme.id)

    def hide(self, key: int) -> None:
        ids = {key, *self._joined.get(key, ())}
        ids.update(*(self._under.get(each, ()) for each in list(ids)))
        while theme := next((theme for theme in self.everything() if theme.id in ids), None):
            self.hidden = self.hidden.union(theme.topic_ids)
            self._detach(theme)

    def merge(self, keys: list[int]) -> None:
        ids = [each for key in keys for each in (key, *sorted(self._joined.get(key, ())))]
        self._joined[keys[0]] = set(ids[1:])
        present = {theme.id: theme for theme in self.everything()}
        themes = [present[key] for key in ids if key in present]
        if themes and themes[0] not in self._tree.themes and any(theme in self._tree.themes for theme in themes):
            self._lift(themes[0])
        # Regrouping may since have put one under another.
        for other in themes[1:]:
            if not set(other.topic_ids) <= set(themes[0].topic_ids):
                self._detach(other)
                self._add(themes[0], other)

    def _lift(self, topic: Theme) -> None:
        """A topic that is shown as a theme keeps its id when one joins it, wherever regrouping puts it later."""
        for parent in self._parents(topic):
            if len(parent.children) == 1 and not topic.name.title:
                topic.name = parent.name
        self._detach(topic)
        self._tree.themes.append(topic)

    def _add(self, theme: Theme, other: Theme) -> None:
        for each in (theme, other):
            if len(each.children) == 1 and not each.children[0].name.title:
                each.children[0].name = each.name  # an only child had no title of its own
        if theme.children:
            theme.children += other.children or [other]
        else:
            theme.merged += other.topic_ids
        for each in (theme, *self._parents(theme)):
            each.memory_count += other.memory_count

    def _detach(self, theme: Theme) -> None:
        for parent in self._parents(theme):
            parent.children.remove(theme)
            parent.memory_count -= theme.memory_count
            if not parent.children:
                self._detach(parent)
        for level in (self._tree.themes, self._tree.strays):
            level[:] = (each for each in level if each is not theme)

    def _parents(self, theme: Theme) -> list[Theme]:
        return [parent for parent in self._tree.themes if any(child is theme for child in parent.children)]
