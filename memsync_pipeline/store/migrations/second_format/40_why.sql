-- 1 if the target is another user's record.
ALTER TABLE links ADD COLUMN is_foreign INTEGER NOT NULL DEFAULT 0;
-- 1 if the fault is reached through another user's record, which hides it from the memory's own user.
ALTER TABLE standings ADD COLUMN via_others INTEGER NOT NULL DEFAULT 0;
-- Another user's record that contests this decision, and that user.
ALTER TABLE standings ADD COLUMN contest_node BIGINT;
ALTER TABLE standings ADD COLUMN contested_by TEXT;

-- Links between users had the full effect, and a record could have any number. The next read makes those again.
INSERT INTO link_queue (tenant_id, node)
SELECT DISTINCT tenant_id, owner_node FROM links l
WHERE position >= 1000
   OR EXISTS (SELECT 1 FROM memories WHERE memory_id IN (l.source_node, l.target_node) AND user_id <> l.user_id)
   OR EXISTS (SELECT 1 FROM journal WHERE entry_id IN (-l.source_node, -l.target_node) AND user_id <> l.user_id)
   OR EXISTS (SELECT 1 FROM tombstones WHERE node IN (l.source_node, l.target_node) AND user_id <> l.user_id);
INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
SELECT tenant_id, max(user_id), 'check', 0, 1 FROM scopes
WHERE user_id <> '' AND tenant_id IN (SELECT tenant_id FROM link_queue) GROUP BY tenant_id;
