-- Standing questions. Only the holder of a tenant's lock writes these. Their counts are in the running totals.

CREATE TABLE trackers (
    tracker_id $serial_key,
    tenant_id TEXT NOT NULL,
    name TEXT NOT NULL,
    -- Masked. The examples are JSON lists.
    question TEXT NOT NULL,
    examples TEXT NOT NULL,
    counter_examples TEXT NOT NULL,
    -- The model, and its vectors of the question and both kinds of example. Without them it has yet to start.
    embedder TEXT NOT NULL DEFAULT '',
    anchors $blob,
    -- The memory_id up to which the past has been read. NULL once all of it has.
    read_to BIGINT,
    -- NULL while every memory is scored. Then the last that was, and the static likeness that later ones need.
    sample_end BIGINT,
    gate DOUBLE PRECISION,
    -- Its rows in tracker_scores: now, and when the matcher was fitted.
    scored BIGINT NOT NULL DEFAULT 0,
    fitted BIGINT NOT NULL DEFAULT 0,
    matcher $blob,
    UNIQUE (tenant_id, name)
);

-- With facts_clustered, a tenant's memories in the order in which its past is read.
CREATE INDEX facts_labelled ON facts (tenant_scope_id, memory_id) WHERE clustered = 0;

-- Of each memory that a tracker has scored, a vector for each sentence, in 8 bits.
CREATE TABLE tracker_vectors (
    memory_id BIGINT NOT NULL,
    scope_id BIGINT NOT NULL,
    vectors $blob NOT NULL,
    PRIMARY KEY (memory_id, scope_id)
);
CREATE INDEX tracker_vectors_by_scope ON tracker_vectors (scope_id);

CREATE TABLE tracker_scores (
    tracker_id BIGINT NOT NULL,
    memory_id BIGINT NOT NULL,
    scope_id BIGINT NOT NULL,
    created_at TEXT NOT NULL,
    -- By the static embedding, which the gate is set on.
    likeness DOUBLE PRECISION NOT NULL,
    -- What a person said of it: 1 right, 0 wrong.
    verdict INTEGER,
    score DOUBLE PRECISION NOT NULL,
    matched INTEGER NOT NULL,
    -- The number of the sentence to quote.
    sentence INTEGER NOT NULL,
    PRIMARY KEY (tracker_id, memory_id, scope_id)
) $clustered;
CREATE INDEX tracker_scores_by_memory ON tracker_scores (memory_id);
CREATE INDEX tracker_scores_by_score ON tracker_scores (tracker_id, matched, score, memory_id);
CREATE INDEX tracker_scores_by_time ON tracker_scores (tracker_id, matched, created_at, memory_id);
CREATE INDEX tracker_scores_of_users ON tracker_scores (scope_id, tracker_id, matched, score, memory_id);
CREATE INDEX tracker_scores_of_users_by_time ON tracker_scores (scope_id, tracker_id, matched, created_at, memory_id);
