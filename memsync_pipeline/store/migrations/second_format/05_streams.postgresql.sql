-- Inserts are logged a statement at a time, so that a load runs no function for each row.
DROP TRIGGER memories_changed ON memories;
CREATE TRIGGER memories_changed AFTER UPDATE OR DELETE ON memories FOR EACH ROW EXECUTE FUNCTION log_memory_change();

CREATE FUNCTION log_memories() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    SELECT tenant_id, user_id, 'insert', memory_id, (meta IS NOT NULL)::int FROM arrived;
    RETURN NULL;
END $$;
CREATE TRIGGER memories_added AFTER INSERT ON memories REFERENCING NEW TABLE AS arrived
FOR EACH STATEMENT EXECUTE FUNCTION log_memories();

DROP TRIGGER changes_queue_search ON changes;
CREATE OR REPLACE FUNCTION queue_search() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO search_queue (tenant_id, user_id, node)
    SELECT tenant_id, user_id, row_id FROM arrived WHERE op NOT IN ('event', 'recall');
    RETURN NULL;
END $$;
CREATE TRIGGER changes_queue_search AFTER INSERT ON changes REFERENCING NEW TABLE AS arrived
FOR EACH STATEMENT EXECUTE FUNCTION queue_search();
