-- Erasures whose rows are gone, but whose bytes may still be in a file. It names nobody: it outlives the scrubbing.
CREATE TABLE unfinished_erasures (
    erasure_id TEXT PRIMARY KEY,
    -- The receipt so far, as JSON.
    receipt TEXT NOT NULL
);
