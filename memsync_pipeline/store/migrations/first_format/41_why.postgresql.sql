CREATE FUNCTION queue_search() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO search_queue (tenant_id, user_id, node) VALUES (new.tenant_id, new.user_id, new.row_id);
    RETURN NULL;
END $$;
CREATE TRIGGER changes_queue_search AFTER INSERT ON changes
FOR EACH ROW WHEN (new.op NOT IN ('event', 'recall')) EXECUTE FUNCTION queue_search();

CREATE FUNCTION keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' OR (old.memory_id, old.tenant_id, old.user_id) <> (new.memory_id, new.tenant_id, new.user_id)
    THEN
        INSERT INTO tombstones (node, tenant_id, user_id, uuid, source_id, text, meta, newest_memory_id,
            newest_revision_id)
        VALUES (old.memory_id, old.tenant_id, old.user_id, old.uuid, old.source_id, old.text, old.meta,
            coalesce((SELECT max(memory_id) FROM memories), 0), coalesce((SELECT max(revision_id) FROM revisions), 0));
        DELETE FROM revisions WHERE memory_id = old.memory_id;
    ELSIF (old.text, old.created_at, old.importance, old.topic, old.content_type, old.entities, old.key_points,
           old.tags, old.metadata, old.meta, old.record)
        IS DISTINCT FROM (new.text, new.created_at, new.importance, new.topic, new.content_type, new.entities,
           new.key_points, new.tags, new.metadata, new.meta, new.record)
    THEN
        INSERT INTO revisions (memory_id, tenant_id, user_id, source_id, text_changed, meta_changed, newest_memory_id,
            text, created_at, importance, topic, content_type, entities, key_points, tags, metadata, meta, record)
        VALUES (new.memory_id, new.tenant_id, new.user_id, new.source_id, (old.text <> new.text)::int,
            (old.meta IS DISTINCT FROM new.meta)::int, (SELECT max(memory_id) FROM memories), old.text, old.created_at,
            old.importance, old.topic, old.content_type, old.entities, old.key_points, old.tags, old.metadata,
            old.meta, old.record);
        -- `record` dirties no snapshot, but holds a summary to search.
        IF old.record IS DISTINCT FROM new.record THEN
            INSERT INTO search_queue (tenant_id, user_id, node) VALUES (new.tenant_id, new.user_id, new.memory_id);
        END IF;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER memories_history AFTER UPDATE OR DELETE ON memories FOR EACH ROW EXECUTE FUNCTION keep_history();

-- Every search reads these arrays, so spare it their decompression.
ALTER TABLE search_segments ALTER COLUMN pieces SET STORAGE EXTERNAL;
ALTER TABLE search_blocks ALTER COLUMN postings SET STORAGE EXTERNAL;

-- A memory without meta can still change another user's standing, if that user's edge was waiting for it.
CREATE FUNCTION note_awaited() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (tenant_id, user_id, op, row_id, linked)
    SELECT DISTINCT a.tenant_id, a.user_id, 'check', 0, 1 FROM arrived a
    WHERE a.meta IS NULL AND (
        EXISTS (SELECT 1 FROM links l WHERE l.tenant_id = a.tenant_id AND l.target_ref IN (a.source_id, a.uuid))
        OR EXISTS (SELECT 1 FROM links l WHERE l.tenant_id = a.tenant_id AND l.source_ref IN (a.source_id, a.uuid)));
    RETURN NULL;
END $$;
CREATE TRIGGER memories_awaited AFTER INSERT ON memories REFERENCING NEW TABLE AS arrived
FOR EACH STATEMENT EXECUTE FUNCTION note_awaited();
