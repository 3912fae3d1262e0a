-- What enrichment derives from the streams. Only the holder of a tenant's lock writes these.

-- One row per user, and per tenant with user_id ''. A cursor counts the changes that enrichment has applied.
CREATE TABLE scopes (
    scope_id $serial_key,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    change_cursor BIGINT NOT NULL DEFAULT 0,
    -- Where the last batch began that dirtied, that was material by itself, and that deleted a memory.
    dirty_cursor BIGINT NOT NULL DEFAULT 0,
    material_cursor BIGINT NOT NULL DEFAULT 0,
    removal_cursor BIGINT NOT NULL DEFAULT 0,
    dirty_since TEXT,
    highest_id BIGINT NOT NULL DEFAULT 0,
    -- Users only, '' if none: the newest event or recall; the newest activity of any kind; the newest counted memory.
    active_at TEXT NOT NULL DEFAULT '',
    as_of TEXT NOT NULL DEFAULT '',
    newest_at TEXT NOT NULL DEFAULT '',
    newest_id BIGINT,
    -- The current snapshot: how far it has read, and where its content was last synthesised.
    snapshot_cursor BIGINT NOT NULL DEFAULT 0,
    content_cursor BIGINT NOT NULL DEFAULT 0,
    watermark BIGINT NOT NULL DEFAULT 0,
    version BIGINT NOT NULL DEFAULT 0,
    fingerprint TEXT,
    computed_at TEXT,
    UNIQUE (tenant_id, user_id)
);
CREATE INDEX scopes_by_as_of ON scopes (tenant_id, as_of);
CREATE INDEX scopes_by_newest ON scopes (tenant_id, newest_at, newest_id) WHERE newest_id IS NOT NULL;
CREATE INDEX scopes_dirty ON scopes (tenant_id, user_id, dirty_since) WHERE dirty_since IS NOT NULL;
CREATE INDEX scopes_by_fingerprint ON scopes (fingerprint);
CREATE INDEX scopes_with_removals ON scopes (scope_id) WHERE removal_cursor > snapshot_cursor;

-- A topic has the label that writers gave it, or its number in the tenant's topic model.
CREATE TABLE topics (
    topic_id $serial_key,
    tenant_id TEXT NOT NULL,
    label TEXT,
    cluster_number BIGINT,
    UNIQUE (tenant_id, label),
    UNIQUE (tenant_id, cluster_number)
);

CREATE TABLE topic_models (
    tenant_id TEXT PRIMARY KEY,
    embedder TEXT NOT NULL,
    model $blob NOT NULL
);

-- Each memory as enrichment last saw it, with given values in place of inferred ones.
CREATE TABLE facts (
    memory_id BIGINT NOT NULL,
    scope_id BIGINT NOT NULL,
    tenant_scope_id BIGINT NOT NULL,
    source_id TEXT NOT NULL,
    uuid TEXT NOT NULL,
    -- Hashes of every field that a snapshot reads, of the exact text, and of the text without case and spacing.
    content_hash BIGINT NOT NULL,
    wording_hash BIGINT NOT NULL,
    text_hash BIGINT NOT NULL,
    created_at TEXT NOT NULL,
    importance DOUBLE PRECISION NOT NULL,
    topic_id BIGINT NOT NULL,
    clustered INTEGER NOT NULL,
    content_type TEXT NOT NULL,
    signals TEXT NOT NULL,
    risk_kind TEXT,
    assessed INTEGER NOT NULL,
    -- Of a user's equal texts, one is counted and holds their number; the others hold 0.
    copies BIGINT NOT NULL,
    analysis TEXT NOT NULL,
    PRIMARY KEY (memory_id, scope_id)
);
CREATE INDEX facts_by_importance ON facts (scope_id, importance, memory_id) WHERE copies > 0;
CREATE INDEX facts_by_topic ON facts (scope_id, topic_id, importance, memory_id) WHERE copies > 0;
CREATE INDEX facts_by_recency ON facts (scope_id, created_at, memory_id) WHERE copies > 0;
CREATE INDEX facts_repeated ON facts (scope_id, created_at) WHERE copies = 0;
CREATE INDEX facts_by_text ON facts (scope_id, text_hash, copies);
CREATE INDEX facts_by_source ON facts (scope_id, source_id);
CREATE INDEX facts_clustered ON facts (tenant_scope_id, memory_id) WHERE clustered = 1;

-- Each user's most important memory per topic (0: of all), so that a tenant's sample never walks a heavy user's rows.
CREATE TABLE leaders (
    scope_id BIGINT NOT NULL,
    topic_id BIGINT NOT NULL,
    tenant_scope_id BIGINT NOT NULL,
    importance DOUBLE PRECISION NOT NULL,
    memory_id BIGINT NOT NULL,
    PRIMARY KEY (scope_id, topic_id)
);
CREATE INDEX leaders_by_topic ON leaders (tenant_scope_id, topic_id, importance, memory_id);

-- Events and recalls per memory, live or not: by day, to move them when its topic changes, and in all.
CREATE TABLE activity_days (
    scope_id BIGINT NOT NULL,
    source_id TEXT NOT NULL,
    measure TEXT NOT NULL,
    day BIGINT NOT NULL,
    n BIGINT NOT NULL,
    PRIMARY KEY (scope_id, source_id, measure, day)
) $clustered;

CREATE TABLE activity (
    scope_id BIGINT NOT NULL,
    source_id TEXT NOT NULL,
    tenant_scope_id BIGINT NOT NULL,
    recall_count BIGINT NOT NULL,
    last_recalled_at TEXT NOT NULL,
    update_count BIGINT NOT NULL,
    duplicate_count BIGINT NOT NULL,
    PRIMARY KEY (scope_id, source_id)
) $clustered;
CREATE INDEX activity_recalled ON activity (scope_id, last_recalled_at, source_id) WHERE recall_count > 0;
CREATE INDEX activity_recalled_in_tenant ON activity (tenant_scope_id, last_recalled_at, scope_id, source_id)
WHERE recall_count > 0;
CREATE INDEX activity_updated ON activity (scope_id, update_count, source_id) WHERE update_count > 0;

-- Running totals for users and tenants. topic_id 0 totals every topic.
CREATE TABLE daily_totals (
    scope_id BIGINT NOT NULL,
    topic_id BIGINT NOT NULL,
    measure TEXT NOT NULL,
    day BIGINT NOT NULL,
    n BIGINT NOT NULL,
    user_days BIGINT NOT NULL,
    squares BIGINT NOT NULL,
    PRIMARY KEY (scope_id, topic_id, measure, day)
) $clustered;

CREATE TABLE topic_totals (
    scope_id BIGINT NOT NULL,
    topic_id BIGINT NOT NULL,
    measure TEXT NOT NULL,
    n BIGINT NOT NULL,
    users BIGINT NOT NULL,
    PRIMARY KEY (scope_id, topic_id, measure)
) $clustered;
CREATE INDEX topic_totals_by_size ON topic_totals (scope_id, n, topic_id) WHERE measure = 'memories';
