"""The why plane's records: content blocks, meta, requests and journal entries."""
