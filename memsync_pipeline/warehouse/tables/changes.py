"""The feed of changed insights, as a warehouse table and view."""

from memsync_pipeline.model.schemas.views import InsightChangesSchema
from memsync_pipeline.snapshots.feed import changes_where
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.warehouse.tables import KEY, Rows, TableSource, View


def _read_changes(db: Db, snapshot_ids: list[int]) -> Rows:
    changes = changes_where(db, "snapshot_id IN :ids", ids=snapshot_ids)
    return {"insight_changes": [{KEY: snapshot_id, **change} for snapshot_id, change in changes]}


SOURCES = (
    TableSource(
        outbox.VERSION,
        {"insight_changes": InsightChangesSchema},
        _read_changes,
        "SELECT DISTINCT snapshot_id FROM insight_changes",
        keys_per_file=2000,
    ),
)
VIEWS = (View("insight_changes", InsightChangesSchema, "FROM {insight_changes}"),)
