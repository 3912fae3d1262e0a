"""Stored snapshots: commit, read, retention and the feed of changes."""
