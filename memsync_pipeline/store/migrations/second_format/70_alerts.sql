-- How far each rule of the settings has delivered the feed. No text is queued, so a delete reaches what is unsent.
CREATE TABLE alert_cursors (
    rule TEXT PRIMARY KEY,
    -- change_ids: the last that is dealt with, and the last of a message that may have arrived and is sent again.
    sent_to BIGINT NOT NULL,
    sending_to BIGINT,
    sent_count BIGINT NOT NULL,
    sent_at TEXT,
    attempts BIGINT NOT NULL,
    error TEXT,
    retry_at TEXT
);
