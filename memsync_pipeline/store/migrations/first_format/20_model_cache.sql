-- A language model's checked answer for each content type of a scope's latest synthesis. Answers quote memories.

CREATE TABLE model_cache (
    tenant_id TEXT NOT NULL,
    -- '' for the tenant's own snapshot
    user_id TEXT NOT NULL,
    -- A digest of the model, the instructions and the group's memories.
    content_key TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (tenant_id, user_id, content_key)
);
