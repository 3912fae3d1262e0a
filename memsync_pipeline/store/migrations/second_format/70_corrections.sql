-- What analysts have corrected, applied in order. Undoing one deletes its row.
CREATE TABLE corrections (
    correction_id $serial_key,
    -- The user's for a dismissal in their snapshot, and otherwise the tenant's.
    scope_id BIGINT NOT NULL,
    tenant_id TEXT NOT NULL,
    user_id TEXT NOT NULL,
    action TEXT NOT NULL,
    created_at TEXT NOT NULL,
    -- The other fields of `model.corrections.Correction`, as JSON. It holds no memory's words.
    details TEXT NOT NULL
);
CREATE INDEX corrections_by_owner ON corrections (tenant_id, user_id);
