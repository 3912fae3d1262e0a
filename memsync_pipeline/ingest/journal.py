"""Write the rows that are context, such as an assistant's turns, to the journal."""

from collections import Counter

import orjson
import polars as pl

from memsync_pipeline.model.fields import exact_time, new_uuid
from memsync_pipeline.model.scope import Scope
from memsync_pipeline.model.times import now
from memsync_pipeline.model.why.content import Content
from memsync_pipeline.model.why.records import Identity, RawRecord
from memsync_pipeline.store import Db
from memsync_pipeline.store.queries import hold, in_scope, insert_row, select_in
from memsync_pipeline.store.records import entry_columns
from memsync_pipeline.why.journal import queue_entries


def write_turns(db: Db, turns: pl.DataFrame) -> Counter[str]:
    """Entries are never edited, so one whose id is taken counts as unchanged."""
    added, at = 0, exact_time(now())
    for owner, own in turns.group_by("tenant_id", "user_id", maintain_order=True):
        user = Scope(*owner)
        hold(db, "links", user.tenant_id)
        sql = f"SELECT source_id FROM journal WHERE {in_scope(user)} AND source_id IN :keys"
        taken = [row.source_id for row in select_in(db, sql, own["source_id"], **user.key)]
        rows = []
        for turn in own.filter(~pl.col("source_id").is_in(taken), pl.col("source_id").is_last_distinct()).to_dicts():
            record = RawRecord(
                id=new_uuid(),
                session_id=turn["session_id"],
                source="tool_io" if turn["speaker"] == "tool" else "imported",
                speaker=turn["speaker"],
                visibility="normal",
                secrecy_level="public",
                created_at=turn["created_at"],
                content=Content.of_text(turn["text"]),
                # Marked as done, or the dream tick would make memories of them after all.
                metadata=orjson.loads(turn["metadata"] or "{}") | {"_dream": {"processed_at": at}},
                memsync=Identity(source_id=turn["source_id"]),
            )
            rows.append(insert_row(db, "journal", entry_columns(record, None, at) | user.key))
        queue_entries(db, user, rows)
        added += len(rows)
    return Counter(journaled=added, unchanged=len(turns) - added)
