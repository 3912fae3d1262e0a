-- The why plane. A `node` is a memory's memory_id, or a journal entry's entry_id negated.

CREATE TABLE journal (
    entry_id $serial_key,
    uuid TEXT NOT NULL,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    source_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    visibility TEXT NOT NULL,
    secrecy_level TEXT NOT NULL,
    suppressed INTEGER NOT NULL,
    dreamed INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    text TEXT NOT NULL,
    meta TEXT,
    -- The other fields of the raw record.
    record TEXT NOT NULL,
    UNIQUE (tenant_id, source_id, user_id),
    UNIQUE (uuid, tenant_id, user_id)
);
CREATE INDEX journal_by_time ON journal (tenant_id, user_id, created_at);
CREATE INDEX journal_by_session ON journal (tenant_id, session_id, created_at);
CREATE INDEX journal_to_dream ON journal (tenant_id, user_id, created_at) WHERE dreamed = 0;

-- An edge may name a memory of any user of its tenant.
CREATE INDEX memories_by_source_id ON memories (tenant_id, source_id);
CREATE INDEX memories_typed_decision ON memories (tenant_id, memory_id) WHERE content_type = 'decision';

-- A live memory as it was before each update. Triggers write it.
CREATE TABLE revisions (
    revision_id $serial_key,
    memory_id BIGINT NOT NULL,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    source_id TEXT NOT NULL,
    revised_at TEXT NOT NULL DEFAULT $now,
    text_changed INTEGER NOT NULL,
    meta_changed INTEGER NOT NULL,
    -- Orders the update against inserts without trusting a clock.
    newest_memory_id BIGINT NOT NULL,
    text TEXT,
    created_at TEXT,
    importance DOUBLE PRECISION,
    topic TEXT,
    content_type TEXT,
    entities TEXT,
    key_points TEXT,
    tags TEXT,
    metadata TEXT,
    meta TEXT,
    record TEXT
);
CREATE INDEX revisions_by_memory ON revisions (memory_id);
CREATE INDEX revisions_by_owner ON revisions (tenant_id, user_id, source_id);

-- Tells a deleted record from one that has yet to arrive. Triggers copy `text` and `meta`; the next enrichment
-- swaps the text for its digest, and keeps of the meta only the ids that it supported.
CREATE TABLE tombstones (
    tombstone_id $serial_key,
    node BIGINT NOT NULL,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    uuid TEXT NOT NULL,
    source_id TEXT NOT NULL,
    newest_memory_id BIGINT NOT NULL,
    newest_revision_id BIGINT NOT NULL,
    text TEXT,
    digest TEXT,
    meta TEXT
);
CREATE INDEX tombstones_by_node ON tombstones (node);
CREATE INDEX tombstones_by_uuid ON tombstones (tenant_id, uuid);
CREATE INDEX tombstones_by_source_id ON tombstones (tenant_id, source_id);
CREATE INDEX tombstones_unsettled ON tombstones (tenant_id, tombstone_id) WHERE digest IS NULL;

-- Derived: every id that a record's meta names. `*_ref` is the id as written, `*_node` what it resolves to.
CREATE TABLE links (
    owner_node BIGINT NOT NULL,
    position INTEGER NOT NULL,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    field TEXT NOT NULL,
    relation TEXT NOT NULL,
    -- NULL means the owner.
    source_ref TEXT,
    target_ref TEXT NOT NULL,
    source_node BIGINT,
    target_node BIGINT,
    confidence DOUBLE PRECISION,
    PRIMARY KEY (tenant_id, owner_node, position)
);
CREATE INDEX links_by_source ON links (tenant_id, source_node);
CREATE INDEX links_by_target ON links (tenant_id, target_node);
CREATE INDEX links_by_source_ref ON links (tenant_id, source_ref) WHERE source_ref IS NOT NULL;
CREATE INDEX links_by_target_ref ON links (tenant_id, target_ref);

-- Derived: one row per memory that has meta, is a decision, or does not hold.
CREATE TABLE standings (
    tenant_id TEXT NOT NULL,
    memory_id BIGINT NOT NULL,
    user_id TEXT NOT NULL,
    capture_status TEXT NOT NULL,
    is_decision INTEGER NOT NULL,
    confidence DOUBLE PRECISION,
    unbacked INTEGER NOT NULL,
    standing TEXT NOT NULL,
    -- What befell `root_node`, which is `steps` links away by way of `via_node`, and who did it.
    cause TEXT,
    steps INTEGER,
    via_node BIGINT,
    root_node BIGINT,
    rival_node BIGINT,
    -- Whether a snapshot should report it as a risk, and as a skepticism point.
    is_risk INTEGER NOT NULL,
    is_doubt INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, memory_id)
);
CREATE INDEX standings_by_user ON standings (tenant_id, user_id, is_decision, memory_id);
CREATE INDEX standings_user_risks ON standings (tenant_id, user_id, is_risk, memory_id) WHERE is_risk = 1;
CREATE INDEX standings_tenant_risks ON standings (tenant_id, is_risk, memory_id) WHERE is_risk = 1;
CREATE INDEX standings_user_doubts ON standings (tenant_id, user_id, is_doubt, memory_id) WHERE is_doubt = 1;
CREATE INDEX standings_tenant_doubts ON standings (tenant_id, is_doubt, memory_id) WHERE is_doubt = 1;

-- Nodes to link at the tenant's next enrichment that the change log does not name, such as journal entries.
CREATE TABLE link_queue (
    queue_id $serial_key,
    tenant_id TEXT NOT NULL,
    node BIGINT NOT NULL
);
CREATE INDEX link_queue_by_tenant ON link_queue (tenant_id);

-- Derived: the search index, described in why/index.py.
CREATE TABLE search_queue (
    queue_id $serial_key,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    node BIGINT NOT NULL
);
CREATE INDEX search_queue_by_user ON search_queue (tenant_id, user_id, queue_id);

CREATE TABLE search_segments (
    segment_id $serial_key,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    is_journal INTEGER NOT NULL,
    first_node BIGINT NOT NULL,
    last_node BIGINT NOT NULL,
    piece_count INTEGER NOT NULL,
    block_shift INTEGER NOT NULL,
    pieces $blob NOT NULL
);
CREATE INDEX search_segments_by_user ON search_segments (tenant_id, is_journal, user_id);

CREATE TABLE search_blocks (
    segment_id BIGINT NOT NULL,
    block INTEGER NOT NULL,
    postings $blob NOT NULL,
    PRIMARY KEY (segment_id, block)
);
