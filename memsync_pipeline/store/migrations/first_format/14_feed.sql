-- The feed of insights that appeared, changed or ended. change_id is the consumer's cursor.
CREATE TABLE insight_changes (
    change_id $serial_key,
    scope_id BIGINT NOT NULL,
    snapshot_id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    changed_at TEXT NOT NULL,
    change TEXT NOT NULL,
    first_load INTEGER NOT NULL,
    insight_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    memory_count BIGINT NOT NULL,
    user_count BIGINT NOT NULL,
    memory_ids TEXT NOT NULL
);
CREATE INDEX insight_changes_by_insight ON insight_changes (scope_id, insight_id, change_id);
CREATE INDEX insight_changes_by_snapshot ON insight_changes (snapshot_id);

-- What the feed has announced for a scope, as JSON: ids and counts, no words.
CREATE TABLE feed_states (
    scope_id $integer_key,
    insights TEXT NOT NULL
);
