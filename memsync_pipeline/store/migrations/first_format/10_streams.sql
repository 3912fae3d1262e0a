-- The three source streams and the queue of their changes. Times are ISO 8601 text; lists and objects are JSON text.

CREATE TABLE memories (
    memory_id $serial_key,
    uuid TEXT NOT NULL DEFAULT $uuid,
    tenant_id TEXT NOT NULL DEFAULT 'default' CHECK (length(tenant_id) BETWEEN 1 AND 200),
    user_id TEXT NOT NULL DEFAULT 'default' CHECK (length(user_id) BETWEEN 1 AND 200),
    source_id TEXT NOT NULL DEFAULT $uuid CHECK (length(source_id) BETWEEN 1 AND 200),
    text TEXT NOT NULL,
    created_at TEXT,
    -- Only what the writer gave; inferred values are in `facts`.
    importance DOUBLE PRECISION CHECK (importance BETWEEN 0 AND 1),
    topic TEXT,
    content_type TEXT,
    entities TEXT,
    key_points TEXT,
    tags TEXT,
    metadata TEXT,
    meta TEXT,
    -- Fields of an API or archive record that the pipeline does not use, kept so that nothing is lost.
    record TEXT,
    stored_at TEXT NOT NULL DEFAULT $now,
    updated_at TEXT,
    version BIGINT NOT NULL DEFAULT 1,
    UNIQUE (tenant_id, user_id, source_id),
    UNIQUE (uuid, tenant_id, user_id)
);

-- Events and recalls are append-only. They name their memory by source_id, so they may arrive before it.
CREATE TABLE events (
    event_id $serial_key,
    tenant_id TEXT NOT NULL CHECK (length(tenant_id) BETWEEN 1 AND 200),
    user_id TEXT NOT NULL CHECK (length(user_id) BETWEEN 1 AND 200),
    source_id TEXT NOT NULL,
    type TEXT NOT NULL CHECK (type IN ('created', 'updated', 'deduplicated', 'deleted')),
    at TEXT,
    -- 'store' events are our own log. Their time is the clock's, not the data's, so it dates nothing in a snapshot.
    origin TEXT NOT NULL DEFAULT 'source' CHECK (origin IN ('source', 'store'))
);
CREATE INDEX events_by_memory ON events (tenant_id, user_id, source_id, type, at);

CREATE TABLE recalls (
    recall_id $serial_key,
    tenant_id TEXT NOT NULL CHECK (length(tenant_id) BETWEEN 1 AND 200),
    user_id TEXT NOT NULL CHECK (length(user_id) BETWEEN 1 AND 200),
    source_id TEXT NOT NULL,
    at TEXT,
    query TEXT
);
CREATE INDEX recalls_by_memory ON recalls (tenant_id, user_id, source_id, at);

-- Triggers append here, and enrichment deletes each row in the transaction that applies it. Nothing compares
-- change_id with a cursor, so a transaction that commits late is not skipped.
CREATE TABLE changes (
    change_id $serial_key,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    -- 'insert', 'update' or 'delete' of a memory; 'check' to compare one with its facts again; 'event'; 'recall'
    op TEXT NOT NULL,
    -- The memory_id, event_id or recall_id.
    row_id BIGINT NOT NULL,
    -- 1 if the change may alter what another user's decision rests on.
    linked INTEGER NOT NULL DEFAULT 0,
    logged_at TEXT NOT NULL DEFAULT $now
);
CREATE INDEX changes_by_tenant ON changes (tenant_id, change_id);
CREATE INDEX changes_by_user ON changes (tenant_id, user_id, change_id);
CREATE INDEX changes_dirtying ON changes (tenant_id, user_id, logged_at) WHERE op <> 'recall';
CREATE INDEX changes_linked ON changes (tenant_id, user_id) WHERE linked = 1;
