"""Make the loaders forget what is erased, and skip it from then on."""

from memsync_pipeline.model.digests import digest
from memsync_pipeline.store import Db
from memsync_pipeline.store.erased import line_key


def record_erasure(db: Db, tenant_id: str, user_id: str | None = None, source_id: str | None = None) -> None:
    """Make loaders skip a tenant, a user, or a memory id (of every user if none is named)."""
    db.run(
        "INSERT INTO erasures (digest) VALUES (:digest) ON CONFLICT DO NOTHING",
        digest=digest((tenant_id, user_id, source_id)).hex(),
    )


def erase_loading_traces(db: Db, tenant_id: str, user_id: str | None = None, source_id: str | None = None) -> int:
    """Delete the ledger entries and rejected rows of a tenant, user or memory, and return how many there were."""
    ids = {"tenant_id": tenant_id, "user_id": user_id, "source_id": source_id}
    ids = {name: value for name, value in ids.items() if value is not None}
    owned = " AND ".join(f"{name} = :{name}" for name in ids)
    # A row too broken to name its owner may still be theirs.
    maybe_owned = " AND ".join(f"({name} = :{name} OR {name} IS NULL)" for name in ids)
    maybe_owned += " AND (tenant_id IS NOT NULL OR raw <> '')"
    if source_id is not None:
        maybe_owned += " AND (source_id IS NOT NULL OR replace(raw, :source_id, '') <> raw)"
    # The next load cannot tell its owner either, so a line that mentions the erased id is remembered itself.
    for raw in db.column(f"SELECT raw FROM rejected_rows WHERE {maybe_owned} AND NOT coalesce({owned}, FALSE)", **ids):
        if (source_id or user_id or tenant_id) in raw:
            record_erasure(db, *line_key(raw))
    conditions = {"loaded_memories": owned, "loaded_activity": owned, "rejected_rows": maybe_owned}
    return sum(db.run(f"DELETE FROM {table} WHERE {where}", **ids).rowcount for table, where in conditions.items())
