-- What `line` counts: 'line', or 'row' where a file has no lines to speak of.
ALTER TABLE rejected_rows ADD COLUMN unit TEXT NOT NULL DEFAULT 'line';

-- Set for a file that ended without a line break, whose last row may have been half-written. The texts are digests.
ALTER TABLE inbox_files ADD COLUMN path TEXT;
ALTER TABLE inbox_files ADD COLUMN size BIGINT;
ALTER TABLE inbox_files ADD COLUMN content TEXT;
ALTER TABLE inbox_files ADD COLUMN last_key TEXT;
ALTER TABLE inbox_files ADD COLUMN last_hash BIGINT;
