-- A tenant's snapshot as its end users may see it. NULL for a user, and for a tenant with too few users.
ALTER TABLE syntheses ADD COLUMN shared_content TEXT;

-- Tenants whose history and feed were written before secrets were masked, until they have been.
CREATE TABLE unmasked_tenants (tenant_id TEXT PRIMARY KEY);
INSERT INTO unmasked_tenants SELECT DISTINCT tenant_id FROM scopes WHERE version > 0;

-- A tenant's last version that may quote private memories; 0 once they have been taken out of its history.
ALTER TABLE scopes ADD COLUMN unguarded_version BIGINT NOT NULL DEFAULT 0;
UPDATE scopes SET unguarded_version = version WHERE user_id = '';

-- Erasure looks for excerpts in these.
CREATE INDEX memories_with_meta ON memories (tenant_id) WHERE meta IS NOT NULL;
CREATE INDEX revisions_with_meta ON revisions (tenant_id) WHERE meta IS NOT NULL;
CREATE INDEX journal_with_meta ON journal (tenant_id) WHERE meta IS NOT NULL;

-- These answers were given to unmasked prompts.
DELETE FROM model_cache;
