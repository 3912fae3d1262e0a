"""Record, list and undo corrections. The caller holds the tenant's lock, and rewrites the scopes that are returned."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from memsync_pipeline.enrich.risks.dismissals import speaks_of_leaving, unresolved_rows
from memsync_pipeline.enrich.risks.states import restate_risk
from memsync_pipeline.errors import InvalidInput, NotFound
from memsync_pipeline.model import times
from memsync_pipeline.model.corrections import MAX_TITLE_LENGTH, Action, Correction, ListedCorrection
from memsync_pipeline.model.evidence import ALL_TOPICS, MEMORIES
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_KINDS, Insight
from memsync_pipeline.model.themes import OTHER_TITLE, TWO_LEVELS
from memsync_pipeline.model.unicode import normalize
from memsync_pipeline.sample.corrections import topics_under
from memsync_pipeline.sample.privacy import unquotable
from memsync_pipeline.sample.themes import read_tree
from memsync_pipeline.sample.titles import stored_names
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.insight_changes import citing_deleted, last_title
from memsync_pipeline.snapshots.themes import other_id, shown_themes
from memsync_pipeline.store import Db
from memsync_pipeline.store.corrections import (
    add_correction,
    corrections_for,
    corrections_where,
    delete_correction,
    update_correction,
)
from memsync_pipeline.store.queries import select_in
from memsync_pipeline.store.scopes import ScopeState, lock_scopes, material_change, move_cursors, read_states
from memsync_pipeline.text.masking import mask


def checked_title(title: str) -> str:
    """One line of text, with its secrets masked."""
    title = " ".join(normalize(title, "NFC").split())
    if not 0 < len(title) <= MAX_TITLE_LENGTH:
        raise InvalidInput(f"The title has {len(title):,} characters. Give one of 1 to {MAX_TITLE_LENGTH}.")
    # The two joiners are part of Persian spelling and of emoji.
    if not title.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InvalidInput("The title has a control character. Give plain text.")
    return mask(title)


def theme_correction(
    db: Db, tenant: ScopeState, action: Action, theme_ids: Sequence[int], title: str | None = None
) -> Correction:
    """Checked against the tenant's themes as they are shown."""
    tree, listing = read_tree(db, tenant), f"`memsync themes list --tenant {tenant.tenant_id}` gives the ids."
    topics = [*tree.strays, *(child for theme in tree.themes for child in theme.children)]
    known = {theme.id: theme for theme in (*tree.themes, *topics)}
    theme_ids = list(dict.fromkeys(theme_ids))
    for key in theme_ids:
        if key == other_id(db, tenant):
            raise InvalidInput(f'{key} is "{OTHER_TITLE}", which holds what is in no theme, and cannot be corrected.')
        if key not in known:
            raise NotFound(f"There is no theme {key} in {tenant.scope}, or it is hidden or merged. {listing}")
    shown = {theme.id: theme.title for theme in shown_themes(db, tenant)}
    if action == "merge":
        if len(theme_ids) < 2:
            raise InvalidInput(f"A merge needs two or more different themes. {listing}")
        merged = [key for theme_id in theme_ids for key in known[theme_id].topic_ids]
        if len(set(merged)) < len(merged):
            raise InvalidInput("One of these is already a topic of another. Name the theme or its topics, not both.")
        theme_ids.sort(key=lambda key: key not in shown)  # a theme never joins another's topic
    taken = [other.casefold() for key, other in shown.items() if key not in theme_ids]
    if title and title.casefold() in (*taken, OTHER_TITLE.casefold()):
        raise InvalidInput(f"Another theme is called {title!r}. Give another title, or merge the two. {listing}")
    return Correction(tenant.scope_id, tenant.scope, action, theme_ids=theme_ids, title=title)


def dismissal(db: Db, state: ScopeState, kind: str, insight: Insight) -> Correction:
    found = Correction(state.scope_id, state.scope, "dismiss", insight_id=insight["id"], kind=kind)
    found.memory_ids = insight["memory_ids"]
    if "current_window" in insight:
        found.direction, found.last_day = insight["direction"], insight["current_window"]["end"]
    if "risk_id" in insight:
        found.risk_ids, found.watermark = [insight["risk_id"]], state.highest_id
        rows = unresolved_rows(db, found)
        found.memory_count, found.is_leaving = insight["memory_count"], speaks_of_leaving(rows)
        found.severity = max((row.severity for row in rows), default=0.0)
    return found


def record(db: Db, correction: Correction) -> list[Scope]:
    add_correction(db, correction)
    return _take_effect(db, correction)


def revert(db: Db, correction: Correction) -> list[Scope]:
    delete_correction(db, correction)
    return _take_effect(db, correction)


def _take_effect(db: Db, correction: Correction) -> list[Scope]:
    """Dirty the scopes whose snapshots it changes."""
    (tenant,) = read_states(db, [correction.scope.tenant])
    scope_ids = {correction.scope_id, tenant.scope_id}
    if correction.risk_ids:
        scope_ids |= restate_risk(db, tenant, correction)
    if correction.theme_ids:
        scope_ids |= _users_of(db, tenant, correction)
        _pin_corrected_themes(db, tenant.scope)
    lock_scopes(db, scope_ids)
    move_cursors(db, tenant.scope_id, {scope_id: material_change() for scope_id in scope_ids})
    rows = select_in(db, "SELECT tenant_id, user_id FROM scopes WHERE scope_id IN :keys", sorted(scope_ids))
    return [Scope.from_key(*row) for row in rows]


def _pin_corrected_themes(db: Db, tenant: Scope) -> None:
    """Regrouping takes no topic from a pinned theme, so its id stays in use."""
    named = sorted({key for correction in corrections_for(db, tenant) for key in correction.theme_ids})
    db.run("UPDATE topics SET pinned = 0 WHERE tenant_id = :tenant AND pinned = 1", tenant=tenant.tenant_id)
    db.run("UPDATE topics SET pinned = 1 WHERE topic_id IN :ids", ids=named)


def _users_of(db: Db, tenant: ScopeState, correction: Correction) -> set[int]:
    """With a memory in its themes, or in those that any merge has joined to them."""
    ids = set(correction.theme_ids)
    merges = [each.theme_ids for each in corrections_for(db, tenant.scope) if each.action == "merge"]
    for merged in (*reversed(merges), *merges):
        ids.update(() if ids.isdisjoint(merged) else merged)
    below = [key for topics in topics_under(db, tenant.tenant_id, sorted(ids)).values() for key in topics]
    query = f"""SELECT DISTINCT l.scope_id FROM leaders l CROSS JOIN topic_totals t
                WHERE l.tenant_scope_id = :id AND l.topic_id IN :keys AND t.scope_id = l.scope_id
                  AND t.topic_id = {ALL_TOPICS} AND t.measure = '{MEMORIES}' AND t.n >= :least"""
    # A small user is shown no parent themes, and only loses the topics of one that is hidden.
    hides = any(each.action == "hide" for each in (correction, *corrections_for(db, tenant.scope)))
    levels = (sorted(ids), 0), (below, 0 if hides else TWO_LEVELS)
    return {row[0] for keys, least in levels for row in select_in(db, query, keys, id=tenant.scope_id, least=least)}


def drop_emptied_corrections(db: Db, tenant: Scope, erased: set[int]) -> None:
    """Those whose themes or cited memories an erasure has just taken. The others lose the erased ids."""
    for state in read_states(db, [tenant]):
        for each in corrections_where(db, "tenant_id = :tenant", tenant=tenant.tenant_id):
            cited = [key for key in each.memory_ids if key not in erased]
            is_uncited = each.memory_ids and not (cited or unresolved_rows(db, each))
            if is_uncited or (each.theme_ids and not _have_memories(db, state, each.theme_ids)):
                delete_correction(db, each)
            elif cited != each.memory_ids:
                update_correction(db, replace(each, memory_ids=cited))
    _pin_corrected_themes(db, tenant)


def _have_memories(db: Db, tenant: ScopeState, theme_ids: list[int]) -> set[int]:
    """Those of the themes or topics that do."""
    rows = db.all(
        f"""SELECT t.topic_id, t.theme_id FROM topics t JOIN topic_totals s ON s.topic_id = t.topic_id
            WHERE t.tenant_id = :tenant AND (t.topic_id IN :ids OR t.theme_id IN :ids)
              AND s.scope_id = :scope AND s.measure = '{MEMORIES}'""",
        tenant=tenant.tenant_id,
        scope=tenant.scope_id,
        ids=theme_ids,
    )
    return set(theme_ids).intersection(key for row in rows for key in row)


def listed(db: Db, corrections: Collection[Correction], settings: Settings) -> list[ListedCorrection]:
    states = {state.scope_id: state for state in read_states(db, (each.scope for each in corrections))}
    return [_listed(db, states[each.scope_id], each, settings) for each in corrections]


def _listed(db: Db, state: ScopeState, correction: Correction, settings: Settings) -> ListedCorrection:
    ids = correction.theme_ids
    is_active = _have_memories(db, state, ids) if ids else not correction.has_returned
    return ListedCorrection(
        id=correction.correction_id,
        action=correction.action,
        tenant_id=state.tenant_id,
        user_id=state.scope.user_id,
        theme_ids=ids,
        title=correction.title,
        insight_id=correction.insight_id,
        kind=correction.kind,
        active=bool(is_active),
        created_at=times.to_json(times.from_stored(correction.created_at) or times.now()),
        description=_describe_themes(db, state, correction)
        if ids
        else _describe_dismissal(db, state, correction, settings),
    )


# Titles are looked up and never kept here, so that they go with the memories that they came from.
def _describe_themes(db: Db, tenant: ScopeState, correction: Correction) -> str:
    titles = {key: name.title for key, name in stored_names(db, tenant).items()}
    first, *others = (f"{key} ({titles[key]})" if titles.get(key) else str(key) for key in correction.theme_ids)
    if correction.action == "rename":
        return f"Renamed theme {first} to “{correction.title}”."
    return f"Merged {', '.join(others)} into theme {first}." if others else f"Hid theme {first}."


def _describe_dismissal(db: Db, state: ScopeState, correction: Correction, settings: Settings) -> str:
    title, cited = last_title(db, state, correction.insight_id or "")
    # The list is the tenant's, and a user's own insight may be about their private life.
    is_told = title and not (citing_deleted(db, {title: cited}) or unquotable(db, state.scope.tenant, cited, settings))
    name = f"“{title}”" if is_told else correction.insight_id
    noun = INSIGHT_KINDS[correction.kind or ""].noun or correction.kind
    return f"Dismissed the {noun} {name}.{' It has returned on new evidence.' * correction.has_returned}"
