-- What the reader finds, and what follows from comparing a user's memories.

-- Which model read it, and under which version of enrichment. A refresh reads again those of another.
ALTER TABLE facts ADD COLUMN reader TEXT NOT NULL DEFAULT '';
ALTER TABLE facts ADD COLUMN severity DOUBLE PRECISION NOT NULL DEFAULT 0;
-- The problem that it raises, shared across the tenant; 'open', 'resolved' or 'expired'; when a passing one ends.
ALTER TABLE facts ADD COLUMN risk_id BIGINT;
ALTER TABLE facts ADD COLUMN risk_state TEXT;
ALTER TABLE facts ADD COLUMN expires_at TEXT;
-- 1 if it ends within days, so that the tenant's list drops it even while its user is silent.
ALTER TABLE facts ADD COLUMN passing INTEGER NOT NULL DEFAULT 0;
ALTER TABLE facts ADD COLUMN resolved_by BIGINT;
ALTER TABLE facts ADD COLUMN replaced_by BIGINT;
CREATE INDEX facts_by_reader ON facts (reader);
CREATE INDEX facts_by_risk ON facts (scope_id, risk_id, risk_state, created_at, memory_id) WHERE risk_id IS NOT NULL;
CREATE INDEX facts_by_severity ON facts (scope_id, risk_id, risk_state, severity, memory_id) WHERE risk_id IS NOT NULL;
CREATE INDEX facts_by_tenant_risk ON facts (tenant_scope_id, risk_id, risk_state, created_at, memory_id)
WHERE risk_id IS NOT NULL;
CREATE INDEX facts_by_tenant_severity ON facts (tenant_scope_id, risk_id, risk_state, severity, memory_id)
WHERE risk_id IS NOT NULL;
CREATE INDEX facts_passing ON facts (scope_id, risk_state, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX facts_by_fix ON facts (scope_id, resolved_by) WHERE resolved_by IS NOT NULL;
CREATE INDEX facts_replaced ON facts (scope_id, replaced_by, memory_id) WHERE replaced_by IS NOT NULL;
CREATE INDEX facts_replaced_in_tenant ON facts (tenant_scope_id, replaced_by, memory_id) WHERE replaced_by IS NOT NULL;

-- Of each memory that states a fact, a risk or a fix: the masked words that do so, and their vector.
CREATE TABLE passages (
    memory_id BIGINT NOT NULL,
    scope_id BIGINT NOT NULL,
    tenant_scope_id BIGINT NOT NULL,
    created_at TEXT NOT NULL,
    -- 'risk'; 'fact'; 'reported' in a report or pitch; 'remark' for a figure or a fix that sounds like no lasting fact
    role TEXT NOT NULL,
    -- 1 if it may say that a trouble is over.
    is_fix INTEGER NOT NULL,
    risk_id BIGINT,
    text TEXT NOT NULL,
    vector $blob NOT NULL,
    PRIMARY KEY (memory_id, scope_id)
);
CREATE INDEX passages_by_time ON passages (scope_id, created_at, memory_id);
CREATE INDEX passages_of_risks ON passages (tenant_scope_id, memory_id) WHERE risk_id IS NOT NULL;
CREATE INDEX passages_by_risk ON passages (tenant_scope_id, risk_id, memory_id) WHERE risk_id IS NOT NULL;

-- What a user's later memory does to an earlier one: 'replaces', 'resolves' or 'conflicts'.
CREATE TABLE relations (
    scope_id BIGINT NOT NULL,
    earlier_id BIGINT NOT NULL,
    later_id BIGINT NOT NULL,
    tenant_scope_id BIGINT NOT NULL,
    relation TEXT NOT NULL,
    later_at TEXT NOT NULL,
    -- The risk that it resolves.
    risk_id BIGINT,
    PRIMARY KEY (scope_id, earlier_id, later_id)
);
CREATE INDEX relations_by_later ON relations (scope_id, later_id);
CREATE INDEX relations_by_risk ON relations (scope_id, risk_id) WHERE risk_id IS NOT NULL;
CREATE INDEX relations_conflicting ON relations (scope_id, later_id, earlier_id) WHERE relation = 'conflicts';
CREATE INDEX relations_conflicting_in_tenant ON relations (tenant_scope_id, later_id, earlier_id)
WHERE relation = 'conflicts';

-- Running totals of a risk's open memories, for each of its users and for their tenant. A row lives while one is open.
CREATE TABLE risks (
    scope_id BIGINT NOT NULL,
    risk_id BIGINT NOT NULL,
    -- NULL in the tenant's own row.
    tenant_scope_id BIGINT,
    -- Memories, with and without a user's repeats of one text; those that do not pass by themselves; that are not
    -- private; that speak of leaving; and the sum of their severities, in thousandths.
    raised BIGINT NOT NULL,
    distinct_texts BIGINT NOT NULL,
    lasting BIGINT NOT NULL,
    quotable BIGINT NOT NULL,
    leaving BIGINT NOT NULL,
    severity_sum BIGINT NOT NULL,
    -- A user's row holds 1, 0 or 1, and at least 1; a tenant's row holds their sums.
    users BIGINT NOT NULL,
    leaving_users BIGINT NOT NULL,
    memories BIGINT NOT NULL,
    -- The highest severity, and the first and last time ('' if undated).
    severity DOUBLE PRECISION NOT NULL,
    first_seen TEXT NOT NULL,
    last_seen TEXT NOT NULL,
    -- By severity and reach.
    priority DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (scope_id, risk_id)
) $clustered;
CREATE INDEX risks_by_priority ON risks (scope_id, priority, risk_id, quotable, lasting, last_seen);
CREATE INDEX risks_by_severity ON risks (scope_id, severity, risk_id);
CREATE INDEX risks_of_users ON risks (tenant_scope_id, risk_id, severity, scope_id) WHERE tenant_scope_id IS NOT NULL;

-- The rules' findings are void. The next refresh, or a read of the scope, reads these memories again in batches.
UPDATE facts SET analysis = '{}';
INSERT INTO changes (tenant_id, user_id, op, row_id)
SELECT s.tenant_id, s.user_id, 'check', f.memory_id FROM facts f JOIN scopes s ON s.scope_id = f.scope_id
ORDER BY f.memory_id;
