-- What the loaders remember, so that loading a row again changes nothing.

-- The row last loaded for each memory. It outlives a delete, so that an old file cannot bring the memory back.
CREATE TABLE loaded_memories (
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    source_id TEXT NOT NULL,
    row_hash BIGINT NOT NULL,
    -- The format or live source that the row came from. A complete dump deletes only rows of its own origin.
    origin TEXT NOT NULL,
    PRIMARY KEY (tenant_id, user_id, source_id)
) $clustered;

-- Every event and recall loaded. Equal rows of one file are told apart by `occurrence`, counted from 1.
CREATE TABLE loaded_activity (
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    source_id TEXT NOT NULL,
    row_hash BIGINT NOT NULL,
    occurrence BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, user_id, source_id, row_hash, occurrence)
) $clustered;

-- The ids are null where the row was too broken to tell.
CREATE TABLE rejected_rows (
    file TEXT NOT NULL,
    line BIGINT NOT NULL,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    raw TEXT NOT NULL,
    tenant_id TEXT,
    user_id TEXT,
    source_id TEXT,
    rejected_at TEXT NOT NULL DEFAULT $now
);
CREATE INDEX rejected_rows_by_file ON rejected_rows (file, line);
CREATE INDEX rejected_rows_by_memory ON rejected_rows (tenant_id, user_id, source_id);

-- A digest of each erased tenant, user or memory id, which loaders then skip.
CREATE TABLE erasures (
    digest TEXT PRIMARY KEY,
    erased_at TEXT NOT NULL DEFAULT $now
);

CREATE TABLE source_cursors (
    name TEXT PRIMARY KEY,
    -- Of the source's settings. When it differs, the cursor means nothing and the next pull reads everything.
    fingerprint TEXT,
    cursor_value TEXT,
    first_pulled_at TEXT NOT NULL,
    pulled_at TEXT,
    delivered_at TEXT,
    reconciled_at TEXT,
    error TEXT
);

-- A digest of each version of an inbox file that has been dealt with.
CREATE TABLE inbox_files (
    digest TEXT PRIMARY KEY,
    handled_at TEXT NOT NULL DEFAULT $now
);
