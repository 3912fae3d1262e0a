"""Which snapshots are out of date, and whether it matters. Kept light: a clean read imports nothing heavier."""

import hashlib
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.snapshot import INSIGHT_KINDS
from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Db, Store
from memsync_pipeline.store.failures import backing_off, retries_due
from memsync_pipeline.store.scopes import ScopeState
from memsync_pipeline.synthesis.identity import synthesiser_identity
from memsync_pipeline.synthesis.profiles import profiles_digest

ALGORITHM = 2
"""Raise this when a release writes different snapshots from the same facts, so that stored ones are rewritten."""

KNOWN_SCOPES = (
    "SELECT tenant_id, user_id FROM scopes WHERE highest_id > 0 OR version > 0 "
    "UNION SELECT tenant_id, user_id FROM dirty_flags"
)
"""Those that have had a memory, or may have one waiting."""

_fingerprints: WeakKeyDictionary[Store, str] = WeakKeyDictionary()


def fingerprint(store: Store) -> str:
    """Everything but the data that a snapshot depends on."""
    if store not in _fingerprints:
        settings = store.settings
        sizes = settings.top_k, settings.per_topic, settings.max_topics, settings.last_n, settings.min_users
        parts = (
            ALGORITHM,
            list(INSIGHT_KINDS),
            sizes,
            settings.quote_private,
            profiles_digest(settings.home),
            synthesiser_identity(settings),
        )
        _fingerprints[store] = hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()
    return _fingerprints[store]


class Selection(NamedTuple):
    """A filter on scopes. With `user_id` it leaves out tenants."""

    tenant_id: str | None = None
    user_id: str | None = None
    kind: Literal["user", "tenant"] | None = None

    def covers(self, scope: Scope) -> bool:
        return (
            self.tenant_id in (None, scope.tenant_id)
            and self.user_id in (None, scope.user_id)
            and self.kind in (None, scope.kind)
        )

    def among(self, scopes: set[Scope]) -> list[Scope]:
        """By tenant, each after its users."""
        return sorted(filter(self.covers, scopes), key=lambda s: (s.tenant_id, s.user_id is None, s.user_id))


EVERYTHING = Selection()


def all_scopes(store: Store, selection: Selection = EVERYTHING) -> list[Scope]:
    with store.read() as db:
        rows = db.all(KNOWN_SCOPES)
    return selection.among({Scope.from_key(*row) for row in rows})


def due_scopes(store: Store, selection: Selection = EVERYTHING, *, back_off: bool = False) -> list[Scope]:
    """Scopes that are dirty, were written under other settings, or wait for another try.

    `back_off` is for unattended runs: it leaves out those that failed a moment ago.
    """
    with store.read() as db:
        rows = db.all(
            # Two ranges can use the index, where `<>` would read every scope.
            """SELECT tenant_id, user_id FROM dirty_flags
               UNION ALL SELECT tenant_id, user_id FROM scopes WHERE fingerprint < :fingerprint
               UNION ALL SELECT tenant_id, user_id FROM scopes WHERE fingerprint > :fingerprint""",
            fingerprint=fingerprint(store),
        )
        due = {Scope.from_key(*row) for row in rows} | retries_due(db)
        failing = backing_off(db)
    return selection.among(due - failing if back_off else due | failing)


def users_with_unread_recalls(store: Store) -> list[Scope]:
    """Clean users whose recalls enrichment has applied and their snapshot has yet to read."""
    with store.read() as db:
        rows = db.all(
            """SELECT tenant_id, user_id FROM scopes
               WHERE user_id <> '' AND version > 0 AND dirty_since IS NULL AND change_cursor > snapshot_cursor"""
        )
    return EVERYTHING.among({Scope(*row) for row in rows})


def is_material(db: Db, state: ScopeState, settings: Settings, current_fingerprint: str) -> bool:
    """Whether the changes since the content was written could alter it. Skipped changes add up."""
    if state.is_unused:
        return False
    if state.fingerprint != current_fingerprint or state.material_cursor > state.content_cursor:
        return True
    skipped = state.change_cursor - state.content_cursor
    if skipped == 0:
        return False
    memories = db.value(
        "SELECT n FROM topic_totals WHERE scope_id = :id AND topic_id = 0 AND measure = 'memories'", id=state.scope_id
    )
    return skipped >= min(settings.material_changes, settings.material_share * (memories or 0))
