-- A tenant's snapshot as its end users may see it. NULL for a user, and for a tenant with too few users.
ALTER TABLE syntheses ADD COLUMN shared_content TEXT;

-- Tenants whose history and feed were written before secrets were masked, until they have been.
CREATE TABLE unmasked_tenants (tenant_id TEXT PRIMARY KEY);
INSERT INTO unmasked_tenants SELECT DISTINCT tenant_id FROM scopes WHERE version > 0;

-- These answers were given to unmasked prompts.
DELETE FROM model_cache;
