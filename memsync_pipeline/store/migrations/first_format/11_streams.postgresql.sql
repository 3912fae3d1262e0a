-- The triggers only append, so writers never wait for each other or for a refresh.

CREATE FUNCTION log_memory_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    clock TEXT := to_char(clock_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"');
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
        VALUES (new.tenant_id, new.user_id, 'insert', new.memory_id, (new.meta IS NOT NULL)::int);
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
        VALUES (old.tenant_id, old.user_id, 'delete', old.memory_id, 1);
        -- A source's own `deleted` event may be the cause of this delete, and must not be counted twice.
        INSERT INTO events (tenant_id, user_id, source_id, type, at, origin)
        SELECT old.tenant_id, old.user_id, old.source_id, 'deleted', clock, 'store'
        WHERE NOT EXISTS (
            SELECT 1 FROM events
            WHERE tenant_id = old.tenant_id AND user_id = old.user_id AND source_id = old.source_id AND type = 'deleted'
        );
    ELSIF (old.memory_id, old.tenant_id, old.user_id, old.source_id, old.text, old.created_at, old.importance,
           old.topic, old.content_type, old.entities, old.key_points, old.tags, old.metadata, old.meta)
        IS DISTINCT FROM (new.memory_id, new.tenant_id, new.user_id, new.source_id, new.text, new.created_at,
           new.importance, new.topic, new.content_type, new.entities, new.key_points, new.tags, new.metadata, new.meta)
    THEN
        IF (old.memory_id, old.tenant_id, old.user_id) <> (new.memory_id, new.tenant_id, new.user_id) THEN
            INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
            VALUES (old.tenant_id, old.user_id, 'delete', old.memory_id, 1);
        END IF;
        INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
        VALUES (new.tenant_id, new.user_id, 'update', new.memory_id, 1);
        IF old.text <> new.text THEN
            INSERT INTO events (tenant_id, user_id, source_id, type, at, origin)
            VALUES (new.tenant_id, new.user_id, new.source_id, 'updated', clock, 'store');
        END IF;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER memories_changed AFTER INSERT OR UPDATE OR DELETE ON memories
FOR EACH ROW EXECUTE FUNCTION log_memory_change();

CREATE FUNCTION refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'TRUNCATE would leave snapshots citing the removed memories. Use DELETE, or memsync erase.';
END $$;
CREATE TRIGGER memories_truncated BEFORE TRUNCATE ON memories EXECUTE FUNCTION refuse_truncate();

CREATE FUNCTION log_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id) VALUES (new.tenant_id, new.user_id, 'event', new.event_id);
    RETURN NULL;
END $$;
-- Our own `deduplicated` events come from enrichment, which has already counted the copies.
CREATE TRIGGER events_inserted AFTER INSERT ON events
FOR EACH ROW WHEN (NOT (new.origin = 'store' AND new.type = 'deduplicated')) EXECUTE FUNCTION log_event();

CREATE FUNCTION log_recall() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id) VALUES (new.tenant_id, new.user_id, 'recall', new.recall_id);
    RETURN NULL;
END $$;
CREATE TRIGGER recalls_inserted AFTER INSERT ON recalls FOR EACH ROW EXECUTE FUNCTION log_recall();
