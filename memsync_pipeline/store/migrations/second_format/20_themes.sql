-- A theme is a row of `topics` with neither label nor cluster number. Cluster number 0 is the tenant's "Other".
-- A topic's parent theme; NULL in a small tenant, for a writer's label, and for a theme.
ALTER TABLE topics ADD COLUMN theme_id BIGINT;
-- 1 for a theme that regrouping must take no topic from.
ALTER TABLE topics ADD COLUMN pinned INTEGER NOT NULL DEFAULT 0;

CREATE INDEX facts_by_topic_time ON facts (tenant_scope_id, topic_id, created_at, memory_id);
-- Ids times the golden ratio: a topic's first rows in this order are spread over its life, and seldom change.
CREATE INDEX facts_shuffled ON facts (tenant_scope_id, topic_id, ((memory_id * 648055) % 1048573), memory_id)
WHERE copies > 0;

-- The scope's titles with a digest of the memories behind each, so that only what changed is named again.
ALTER TABLE syntheses ADD COLUMN names TEXT;

-- The models' format changed. An empty one is learnt again from the stored topics, whose ids it keeps.
UPDATE topic_models SET model = substr(model, 1, 0);
