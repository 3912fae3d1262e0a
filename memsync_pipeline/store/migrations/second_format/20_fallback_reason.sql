-- Why the language model gave no answer, for `memsync status`.
ALTER TABLE syntheses ADD COLUMN fallback_reason TEXT;
