"""How erasure reaches each table of the store. A test fails for a table that is in none of these groups."""

STREAMS = ("events", "recalls")
"""By tenant, user and source_id."""

ACTIVITY = ("activity", "activity_days")
"""By scope_id and source_id."""

DERIVED = (
    *("facts", "passages", "relations", "risks", "leaders", "daily_totals", "topic_totals", "feed_states"),
    *("tracker_scores", "tracker_vectors", "corrections"),
)
"""By scope_id. What an erased memory or user added to the surviving rows is subtracted."""

OUTPUTS = ("samples", "syntheses")
"""By scope_id. These and `NAMED_OUTPUTS` mix many memories, so all of the user's and of the tenant's go."""

HISTORY = ("snapshots", "model_usage", "insight_changes")
"""history.py keeps the rows that never held what is erased."""

NAMED_OUTPUTS = ("model_cache", "failures", "shard_scopes")
"""By tenant and user."""

TENANT_WIDE = ("trackers", "topics", "topic_models", "unmasked_tenants")

BOOKKEEPING = ("changes", "scopes")

ERASED_BY_THEIR_MODULE = (
    # why_plane.py
    *("memories", "journal", "revisions", "tombstones", "links", "link_queue", "standings"),
    *("search_queue", "search_segments", "search_blocks"),
    # loading.py
    *("loaded_memories", "loaded_activity", "rejected_rows"),
    # store/keys.py
    "api_keys",
)

IMPERSONAL = (
    "alert_cursors",
    "erasures",
    "inbox_files",
    "last_publish",
    "memsync_version",
    "outbox",
    "shard_runs",
    "shards",
    "source_cursors",
    "unfinished_erasures",
)
"""Digests, row numbers and cursors."""
