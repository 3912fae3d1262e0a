"""Trackers' matches, as a warehouse table and view."""

import pandera.polars as pa

from memsync_pipeline.model.schemas.columns import Timestamp, column, optional
from memsync_pipeline.store import Db, outbox
from memsync_pipeline.warehouse.tables import KEY, Rows, TableSource, View


class TrackerMatches(pa.DataFrameModel):
    """One row per tracker and memory that matches it."""

    tenant_id: str = column("The tenant.")
    tracker: str = column("The tracker's name.")
    user_id: str = column("The memory's user.")
    memory_id: int = column("Joins to `memories`.", ge=1)
    source_id: str = column("The writer's id for the memory.")
    score: float = column("Nearness in meaning; 1 if someone marked it right. Compare within a tracker.", ge=0, le=1)
    created_at: Timestamp = optional("When the memory was made.")


def _read_matches(db: Db, memory_ids: list[int]) -> Rows:
    rows = db.all(
        f"""SELECT t.memory_id AS {KEY}, k.tenant_id, k.name AS tracker, m.user_id, t.memory_id, m.source_id, score,
                   nullif(t.created_at, '') AS created_at
            FROM tracker_scores t CROSS JOIN trackers k CROSS JOIN memories m
            WHERE t.memory_id IN :ids AND matched + 0 = 1 AND k.tracker_id = t.tracker_id
              AND m.memory_id = t.memory_id AND m.tenant_id = k.tenant_id""",
        ids=memory_ids,
    )
    return {"tracker_matches": [dict(zip((KEY, *_COLUMNS), row, strict=True)) for row in rows]}


_COLUMNS = ("tenant_id", "tracker", "user_id", "memory_id", "source_id", "score", "created_at")
SOURCES = (
    TableSource(
        outbox.MEMORY,
        {"tracker_matches": TrackerMatches},
        _read_matches,
        "SELECT memory_id FROM tracker_scores WHERE matched = 1",
        keys_per_file=100_000,
    ),
)
VIEWS = (View("tracker_matches", TrackerMatches, "FROM {tracker_matches}"),)
