-- Rows are never deleted: while there is one, the servers demand a key, so revoking the last does not open them.

CREATE TABLE api_keys (
    key_id TEXT PRIMARY KEY,
    -- SHA-256 of the whole key.
    digest TEXT NOT NULL UNIQUE,
    -- NULL once the tenant or user has been erased.
    tenant_id TEXT,
    -- NULL if the key may name any user of its tenant.
    user_id TEXT,
    name TEXT,
    created_at TEXT NOT NULL DEFAULT $now,
    revoked_at TEXT
);
