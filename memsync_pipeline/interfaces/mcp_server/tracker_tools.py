"""The tools for trackers and alerts."""

from typing import Annotated

from pydantic import Field

from memsync_pipeline.interfaces.mcp_server.tools import RecordName
from memsync_pipeline.interfaces.serving.access import Caller
from memsync_pipeline.interfaces.serving.snapshots import Snapshots
from memsync_pipeline.interfaces.serving.trackers import READ_SECONDS, managed_tenant, reading_scope
from memsync_pipeline.model.trackers import MAX_PAGE, MatchPage, Tracker, TrackerReport
from memsync_pipeline.operations.alerts.selection import AlertPage, tenant_alerts
from memsync_pipeline.pipeline import trackers

MOST_USERS = 20

Texts = Annotated[list[str] | None, Field(description="Short texts, as a user would write them.")]


class TrackerTools:
    def __init__(self, snapshots: Snapshots, caller: Caller) -> None:
        self._snapshots, self._store, self._caller = snapshots, snapshots.store, caller

    def trackers(self, name: str | None = None) -> list[Tracker] | TrackerReport:
        """List the standing questions with their counts, or by name show one: weeks, trend, top users, best quotes."""
        scope = reading_scope(self._caller)
        if not name:
            return trackers.list_trackers(self._store, scope)
        report = trackers.show_tracker(self._store, scope, name)
        del report["users"][MOST_USERS:]
        return report

    def tracker_matches(
        self,
        name: str,
        after: Annotated[str | None, Field(description="The last page's `next`, which is null at the end.")] = None,
        limit: Annotated[int, Field(ge=1, le=MAX_PAGE)] = 20,
    ) -> MatchPage:
        """A page of the memories that match a tracker, best first, each with its user."""
        return trackers.tracker_matches(self._store, reading_scope(self._caller), name, after=after, limit=limit)

    def track(self, name: str, question: str, examples: Texts = None, counter_examples: Texts = None) -> Tracker:
        """Add a standing question, such as "talks about cancelling". Old and new memories are matched by meaning."""
        tenant = managed_tenant(self._caller)
        added = trackers.add_tracker(
            self._store, tenant, name, question, examples or (), counter_examples or (), seconds=READ_SECONDS
        )
        self._snapshots.publish_soon()
        return added

    def mark_match(self, name: str, memory: RecordName, right: bool) -> Tracker:
        """Say that a memory should or should not match a tracker, which learns from it."""
        corrected = trackers.judge_match(self._store, managed_tenant(self._caller), name, memory, right)
        self._snapshots.publish_soon()
        return corrected

    def untrack(self, name: str) -> str:
        """Remove a tracker with its examples, verdicts and matches."""
        trackers.remove_tracker(self._store, managed_tenant(self._caller), name)
        self._snapshots.publish_soon()
        return "Removed."

    def alerts(self, after: Annotated[int, Field(ge=0, description="The last answer's `cursor`.")] = 0) -> AlertPage:
        """The new risks and tracker matches that the alert rules choose for this tenant, oldest first."""
        return tenant_alerts(self._store, managed_tenant(self._caller), after)
