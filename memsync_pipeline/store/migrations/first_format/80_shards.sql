-- A refresh that is spread over workers. Its rows go when it ends, or when the next one finds it dead.

CREATE TABLE shard_runs (
    run_id TEXT PRIMARY KEY,
    -- Model tokens that its workers have spent, or reserved for calls in flight.
    tokens BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE shards (
    shard_id $serial_key,
    run_id TEXT NOT NULL,
    -- 'enrich' or 'snapshot'
    stage TEXT NOT NULL,
    -- How often a worker has begun it.
    attempts INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0
);

-- The key keeps a user in one shard, even when runs overlap.
CREATE TABLE shard_scopes (
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    shard_id BIGINT NOT NULL,
    -- 'rewritten', 'advanced' or 'failed'; NULL until then.
    outcome TEXT,
    reason TEXT,
    PRIMARY KEY (tenant_id, user_id)
);
CREATE INDEX shard_scopes_by_shard ON shard_scopes (shard_id);
