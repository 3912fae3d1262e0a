-- The output of each stage, with the change cursor that it was computed at.

CREATE TABLE samples (
    scope_id BIGINT NOT NULL,
    strategy TEXT NOT NULL,
    change_cursor BIGINT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- [[memory_id, importance, topic_id], ...], best first
    picks TEXT NOT NULL,
    PRIMARY KEY (scope_id, strategy)
);

CREATE TABLE syntheses (
    scope_id $integer_key,
    change_cursor BIGINT NOT NULL,
    fingerprint TEXT NOT NULL,
    watermark BIGINT NOT NULL,
    forced INTEGER NOT NULL,
    provisional INTEGER NOT NULL,
    content_groups TEXT NOT NULL,
    topic_titles TEXT NOT NULL,
    usage TEXT,
    -- NULL once the snapshot stage has taken it.
    content TEXT
);

CREATE TABLE snapshots (
    snapshot_id $serial_key,
    scope_id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    watermark BIGINT NOT NULL,
    computed_at TEXT NOT NULL,
    content TEXT NOT NULL,
    UNIQUE (scope_id, version)
);

CREATE TABLE model_usage (
    snapshot_id BIGINT NOT NULL,
    computed_at TEXT NOT NULL,
    usage TEXT NOT NULL
);
CREATE INDEX model_usage_by_snapshot ON model_usage (snapshot_id);

-- Scopes to try again: after an error, or because a model did not answer and the built-in result stands in.
CREATE TABLE failures (
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    provisional INTEGER NOT NULL,
    attempts BIGINT NOT NULL,
    reason TEXT NOT NULL,
    failed_at TEXT NOT NULL,
    retry_at TEXT NOT NULL,
    PRIMARY KEY (tenant_id, user_id)
);

-- What the warehouse has yet to publish, written in the transaction that changed it.
CREATE TABLE outbox (
    entry_id $serial_key,
    kind TEXT NOT NULL,
    row_key BIGINT NOT NULL
);

-- One row: the folder of the publish that last emptied the outbox. A warehouse without it has missed something.
CREATE TABLE last_publish (folder TEXT NOT NULL);

-- A scope is dirty from the trigger that logs a change until a snapshot that has read the change commits.
CREATE VIEW dirty_flags AS
SELECT tenant_id, user_id, min(since) AS dirty_since FROM (
    SELECT tenant_id, user_id, min(logged_at) AS since FROM changes WHERE op <> 'recall' GROUP BY tenant_id, user_id
    UNION ALL
    SELECT tenant_id, '', min(logged_at) FROM changes WHERE op <> 'recall' GROUP BY tenant_id
    UNION ALL
    SELECT tenant_id, user_id, dirty_since FROM scopes WHERE dirty_since IS NOT NULL
) AS flags GROUP BY tenant_id, user_id;
