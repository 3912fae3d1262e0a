-- A large load sets the insert triggers aside and writes their rows itself: keep ingest/adding.py in step.

CREATE TRIGGER changes_queue_search AFTER INSERT ON changes WHEN new.op NOT IN ('event', 'recall') BEGIN
    INSERT INTO search_queue (tenant_id, user_id, node) VALUES (new.tenant_id, new.user_id, new.row_id);
END;

-- `record` dirties no snapshot, but holds a summary to search.
CREATE TRIGGER memories_queue_search AFTER UPDATE OF record ON memories WHEN old.record IS NOT new.record BEGIN
    INSERT INTO search_queue (tenant_id, user_id, node) VALUES (new.tenant_id, new.user_id, new.memory_id);
END;

CREATE TRIGGER memories_revised AFTER UPDATE ON memories
WHEN (old.memory_id, old.tenant_id, old.user_id) = (new.memory_id, new.tenant_id, new.user_id)
    AND (old.text, old.created_at, old.importance, old.topic, old.content_type, old.entities, old.key_points, old.tags,
         old.metadata, old.meta, old.record)
    IS NOT (new.text, new.created_at, new.importance, new.topic, new.content_type, new.entities, new.key_points,
         new.tags, new.metadata, new.meta, new.record)
BEGIN
    INSERT INTO revisions (memory_id, tenant_id, user_id, source_id, text_changed, meta_changed, newest_memory_id,
        text, created_at, importance, topic, content_type, entities, key_points, tags, metadata, meta, record)
    VALUES (new.memory_id, new.tenant_id, new.user_id, new.source_id, old.text IS NOT new.text,
        old.meta IS NOT new.meta, (SELECT max(memory_id) FROM memories), old.text, old.created_at, old.importance,
        old.topic, old.content_type, old.entities, old.key_points, old.tags, old.metadata, old.meta, old.record);
END;

CREATE TRIGGER memories_buried AFTER DELETE ON memories BEGIN
    INSERT INTO tombstones (node, tenant_id, user_id, uuid, source_id, text, meta, newest_memory_id, newest_revision_id)
    VALUES (old.memory_id, old.tenant_id, old.user_id, old.uuid, old.source_id, old.text, old.meta,
        coalesce((SELECT max(memory_id) FROM memories), 0), coalesce((SELECT max(revision_id) FROM revisions), 0));
    DELETE FROM revisions WHERE memory_id = old.memory_id;
END;

CREATE TRIGGER memories_moved AFTER UPDATE OF memory_id, tenant_id, user_id ON memories
WHEN (old.memory_id, old.tenant_id, old.user_id) <> (new.memory_id, new.tenant_id, new.user_id)
BEGIN
    INSERT INTO tombstones (node, tenant_id, user_id, uuid, source_id, text, meta, newest_memory_id, newest_revision_id)
    VALUES (old.memory_id, old.tenant_id, old.user_id, old.uuid, old.source_id, old.text, old.meta,
        (SELECT max(memory_id) FROM memories), coalesce((SELECT max(revision_id) FROM revisions), 0));
    DELETE FROM revisions WHERE memory_id = old.memory_id;
END;

-- REPLACE fires no delete trigger. If the row turns out to have survived, enrichment drops this tombstone.
CREATE TRIGGER memories_replacing BEFORE INSERT ON memories BEGIN
    INSERT INTO tombstones (node, tenant_id, user_id, uuid, source_id, text, meta, newest_memory_id, newest_revision_id)
    SELECT memory_id, tenant_id, user_id, uuid, source_id, text, meta,
        (SELECT max(memory_id) FROM memories), coalesce((SELECT max(revision_id) FROM revisions), 0)
    FROM memories
    WHERE tenant_id = new.tenant_id AND user_id = new.user_id AND source_id = new.source_id AND text <> new.text;
END;

-- A memory without meta can still change another user's standing, if that user's edge was waiting for it.
CREATE TRIGGER memories_awaited AFTER INSERT ON memories
WHEN new.meta IS NULL AND EXISTS (SELECT 1 FROM links WHERE tenant_id = new.tenant_id) AND (
    EXISTS (SELECT 1 FROM links WHERE tenant_id = new.tenant_id AND target_ref IN (new.source_id, new.uuid))
    OR EXISTS (SELECT 1 FROM links WHERE tenant_id = new.tenant_id AND source_ref IN (new.source_id, new.uuid)))
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked) VALUES (new.tenant_id, new.user_id, 'check', 0, 1);
END;
