"""The Python API."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from memsync_pipeline.ingest.loading import ingest_file, ingest_rows
from memsync_pipeline.ingest.options import IngestOptions, IngestResult
from memsync_pipeline.model.corrections import ListedCorrection
from memsync_pipeline.model.scope import Scope, checked_scope
from memsync_pipeline.model.snapshot import Snapshot
from memsync_pipeline.model.trackers import MatchPage, Tracker, TrackerReport
from memsync_pipeline.operations.alerts.sending import Delivery, send_alerts, try_channels
from memsync_pipeline.operations.status import status
from memsync_pipeline.pipeline import corrections, questions, trackers
from memsync_pipeline.pipeline.reader import fetch_reader
from memsync_pipeline.pipeline.reads import published_snapshot
from memsync_pipeline.pipeline.recall import recall
from memsync_pipeline.pipeline.refresh import refresh
from memsync_pipeline.pipeline.why import explain
from memsync_pipeline.snapshots.brief import DEFAULT_TOKENS
from memsync_pipeline.snapshots.browse.users import UserHealth
from memsync_pipeline.snapshots.feed import PAGE, InsightChange, read_changes
from memsync_pipeline.snapshots.freshness import Selection, all_scopes
from memsync_pipeline.store import open_store
from memsync_pipeline.warehouse import querying
from memsync_pipeline.warehouse.layout import Layout
from memsync_pipeline.warehouse.publishing import ensure_warehouse
from memsync_pipeline.warehouse.slices.comparison import Comparison
from memsync_pipeline.warehouse.slices.filters import parse_slice

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class RefreshResult:
    """How many snapshots were rewritten, only had their cursors moved, or failed."""

    rewritten: int
    advanced: int
    failed: int


class Engine:
    """One home folder. Safe to share between threads, and to use beside other processes.

    `home` defaults to `MEMSYNC_HOME`, then `./.memsync`. Keyword arguments override settings.
    """

    def __init__(self, home: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self._store = open_store(home, **settings)
        if Layout(self.home).has_moved():
            ensure_warehouse(self._store)

    @property
    def home(self) -> Path:
        return self._store.settings.home

    def ingest(
        self,
        source: str | os.PathLike[str] | Iterable[Mapping[str, Any]],
        *,
        kind: Literal["memories", "events", "recalls"] | None = None,
        tenant: str | None = None,
        user: str | None = None,
    ) -> IngestResult:
        """Load a file, or rows. Bad rows are set aside and counted; loading the same rows again changes nothing."""
        options = IngestOptions(kind=kind, tenant=tenant, user=user)
        if isinstance(source, str | os.PathLike):
            return ingest_file(self._store, Path(source), options)
        return ingest_rows(self._store, source, options)

    def refresh(
        self, tenant: str | None = None, user: str | None = None, *, force: bool = False, full: bool = False
    ) -> RefreshResult:
        """Refresh dirty snapshots and publish. `force` rewrites clean ones too; `full` also recounts the totals."""
        result = refresh(self._store, Selection(tenant, user), effort="force" if force or full else "needed", full=full)
        return RefreshResult(len(result.rewritten), len(result.advanced), len(result.failed))

    def snapshot(self, tenant: str, user: str | None = None, *, force: bool = False) -> Snapshot:
        """A user's or a tenant's snapshot, recomputed and published first if dirty. Empty without memories."""
        return published_snapshot(self._store, checked_scope(tenant, user), force=force).parsed()

    def slice(
        self,
        tenant: str,
        user: str | None = None,
        *,
        where: str | Sequence[str] = (),
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> Snapshot:
        """A snapshot of only the memories that match every filter (`"stars<=2"`), between two days, both inclusive."""
        return questions.slice_snapshot(self._store, parse_slice(checked_scope(tenant, user), where, start, end))

    def compare(
        self,
        tenant: str,
        user: str | None = None,
        *,
        by: str,
        where: str | Sequence[str] = (),
        start: date | str | None = None,
        end: date | str | None = None,
    ) -> Comparison:
        """The themes and risks that differ between the values of the key `by`, beyond chance."""
        return questions.compare(self._store, parse_slice(checked_scope(tenant, user), where, start, end), by)

    def users(
        self, tenant: str, *, at_risk: bool = False, risk: int | str | None = None, limit: int | None = None
    ) -> list[UserHealth]:
        """Gravest first. `at_risk` keeps those with an open risk, and `risk` those with that one of the tenant's."""
        return questions.list_users(
            self._store, checked_scope(tenant).tenant_id, at_risk=at_risk, risk=risk, limit=limit
        )

    def brief(self, tenant: str, user: str | None = None, *, max_tokens: int = DEFAULT_TOKENS) -> str:
        """Plain text for an agent's prompt."""
        return questions.brief(self._store, checked_scope(tenant, user), max_tokens)

    def scopes(self, tenant: str | None = None) -> list[Scope]:
        """Each tenant's users, then the tenant itself."""
        return all_scopes(self._store, Selection(tenant))

    def sql(self, query: str, params: Sequence[Any] = ()) -> "pl.DataFrame":
        """Query the warehouse's views. `params` fill the query's `?` placeholders."""
        return querying.query(self._store, query, params)

    def recall(
        self, query: str, tenant: str, user: str | None = None, *, limit: int = 10, record: bool = True
    ) -> list[dict[str, Any]]:
        """Search memories and their reasons, best first. Hits count as the `user`'s recalls, unless `record` is off."""
        found = recall(self._store, checked_scope(tenant, user), query, limit=limit, record_recalls=record)
        return [hit.to_json() for hit in found.hits]

    def why(self, id: int | str, tenant: str, user: str | None = None) -> dict[str, Any]:
        """The tree of reasoning behind a memory (by `memory_id`, UUID or your own id) or an insight."""
        return explain(self._store, checked_scope(tenant, user), id)

    def changes(self, after: int = 0, *, limit: int = PAGE) -> list[InsightChange]:
        """Insights that appeared, changed or ended after the cursor `after`, oldest first."""
        return read_changes(self._store, after, limit=limit)

    def rename_theme(self, id: int, title: str, tenant: str) -> ListedCorrection:
        """Give a theme or topic your own title."""
        return corrections.rename_theme(self._store, tenant, id, title)

    def merge_themes(self, ids: Sequence[int], tenant: str) -> ListedCorrection:
        """The others join the first, which keeps its id and title."""
        return corrections.merge_themes(self._store, tenant, ids)

    def hide_theme(self, id: int, tenant: str) -> ListedCorrection:
        """Count a theme's or topic's memories under "Other"."""
        return corrections.hide_theme(self._store, tenant, id)

    def dismiss(self, insight_id: str, tenant: str | None = None) -> ListedCorrection:
        """Drop a wrong insight. A risk returns only on clearly new evidence."""
        return corrections.dismiss(self._store, insight_id, tenant)

    def corrections(self, tenant: str | None = None) -> list[ListedCorrection]:
        """Renames, merges, hides and dismissals, oldest first."""
        return corrections.list_corrections(self._store, tenant)

    def undo_correction(self, id: int, tenant: str | None = None) -> ListedCorrection:
        return corrections.undo(self._store, id, tenant)

    def track(
        self,
        name: str,
        question: str,
        tenant: str,
        *,
        examples: Sequence[str] = (),
        counter_examples: Sequence[str] = (),
        replace: bool = False,
    ) -> Tracker:
        """Add a standing question, read the past for it and refresh the tenant."""
        fetch_reader(self._store.settings)
        added = trackers.add_tracker(self._store, tenant, name, question, examples, counter_examples, replace=replace)
        self.refresh(tenant)
        return added

    def trackers(self, tenant: str, user: str | None = None) -> list[Tracker]:
        """The tenant's trackers, with its counts or one user's."""
        return trackers.list_trackers(self._store, checked_scope(tenant, user))

    def tracker(self, name: str, tenant: str, user: str | None = None) -> TrackerReport:
        """What `memsync track show --json` prints."""
        return trackers.show_tracker(self._store, checked_scope(tenant, user), name)

    def tracker_matches(
        self, name: str, tenant: str, user: str | None = None, *, after: str | None = None, limit: int = 50
    ) -> MatchPage:
        """A page of matches, best first."""
        return trackers.tracker_matches(self._store, checked_scope(tenant, user), name, after=after, limit=limit)

    def mark_match(self, name: str, id: int | str, tenant: str, user: str | None = None, *, right: bool) -> Tracker:
        """Say that a memory should or should not match. The tracker learns from it."""
        corrected = trackers.judge_match(self._store, tenant, name, id, right, user)
        self.refresh(tenant)
        return corrected

    def untrack(self, name: str, tenant: str) -> None:
        """Remove a tracker with its examples, verdicts and matches."""
        trackers.remove_tracker(self._store, tenant, name)
        self.refresh(tenant)

    def send_alerts(self, *, digests: bool = False) -> list[Delivery]:
        """Send the alerts that are due, and with `digests` the daily digests too."""
        return send_alerts(self._store, digests_now=digests)

    def test_alerts(self, rule: str | None = None) -> list[Delivery]:
        """Send a message that holds no data to one rule's channel, or to each."""
        return try_channels(self._store.settings, rule)

    def status(self) -> dict[str, Any]:
        """What `memsync status --json` prints."""
        return status(self._store)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
