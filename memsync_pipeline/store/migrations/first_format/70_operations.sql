-- One row per erasure. The ids are cleared once the rows are gone, before the files are scrubbed.
CREATE TABLE erasure_receipts (
    receipt_id $serial_key,
    -- 'tenant', 'user' or 'memory'
    kind TEXT NOT NULL,
    digest TEXT NOT NULL,
    tenant_id TEXT,
    user_id TEXT,
    source_id TEXT,
    -- How many memories, events, recalls and snapshot versions there were, as JSON.
    counts TEXT NOT NULL,
    started_at TEXT NOT NULL,
    finished_at TEXT
);
