-- A large load sets the insert triggers aside and writes their rows itself: keep ingest/adding.py in step.

CREATE TRIGGER memories_inserted AFTER INSERT ON memories BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    VALUES (new.tenant_id, new.user_id, 'insert', new.memory_id, new.meta IS NOT NULL);
END;

-- REPLACE removes the rows that it collides with and fires no delete trigger, so note them beforehand.
CREATE TRIGGER memories_inserting BEFORE INSERT ON memories BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    SELECT tenant_id, user_id, 'check', memory_id, 1 FROM memories
    WHERE memory_id = new.memory_id
       OR (tenant_id = new.tenant_id AND user_id = new.user_id AND source_id = new.source_id)
       OR (uuid = new.uuid AND tenant_id = new.tenant_id AND user_id = new.user_id);
END;

CREATE TRIGGER memories_rekeying BEFORE UPDATE OF memory_id, uuid, tenant_id, user_id, source_id ON memories BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    SELECT tenant_id, user_id, 'check', memory_id, 1 FROM memories
    WHERE memory_id <> old.memory_id AND (memory_id = new.memory_id
       OR (tenant_id = new.tenant_id AND user_id = new.user_id AND source_id = new.source_id)
       OR (uuid = new.uuid AND tenant_id = new.tenant_id AND user_id = new.user_id));
END;

CREATE TRIGGER memories_updated AFTER UPDATE ON memories
WHEN (old.memory_id, old.tenant_id, old.user_id, old.source_id, old.text, old.created_at, old.importance, old.topic,
      old.content_type, old.entities, old.key_points, old.tags, old.metadata, old.meta)
    IS NOT (new.memory_id, new.tenant_id, new.user_id, new.source_id, new.text, new.created_at, new.importance,
      new.topic, new.content_type, new.entities, new.key_points, new.tags, new.metadata, new.meta)
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    SELECT old.tenant_id, old.user_id, 'delete', old.memory_id, 1
    WHERE (old.memory_id, old.tenant_id, old.user_id) <> (new.memory_id, new.tenant_id, new.user_id);
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    VALUES (new.tenant_id, new.user_id, 'update', new.memory_id, 1);
    INSERT INTO events (tenant_id, user_id, source_id, type, at, origin)
    SELECT new.tenant_id, new.user_id, new.source_id, 'updated', strftime('%Y-%m-%dT%H:%M:%f000Z', 'now'), 'store'
    WHERE old.text IS NOT new.text;
END;

CREATE TRIGGER memories_deleted AFTER DELETE ON memories BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    VALUES (old.tenant_id, old.user_id, 'delete', old.memory_id, 1);
    -- A source's own `deleted` event may be the cause of this delete, and must not be counted twice.
    INSERT INTO events (tenant_id, user_id, source_id, type, at, origin)
    SELECT old.tenant_id, old.user_id, old.source_id, 'deleted', strftime('%Y-%m-%dT%H:%M:%f000Z', 'now'), 'store'
    WHERE NOT EXISTS (
        SELECT 1 FROM events
        WHERE tenant_id = old.tenant_id AND user_id = old.user_id AND source_id = old.source_id AND type = 'deleted'
    );
END;

-- Our own `deduplicated` events come from enrichment, which has already counted the copies.
CREATE TRIGGER events_inserted AFTER INSERT ON events WHEN NOT (new.origin = 'store' AND new.type = 'deduplicated')
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id) VALUES (new.tenant_id, new.user_id, 'event', new.event_id);
END;

CREATE TRIGGER recalls_inserted AFTER INSERT ON recalls BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id) VALUES (new.tenant_id, new.user_id, 'recall', new.recall_id);
END;
