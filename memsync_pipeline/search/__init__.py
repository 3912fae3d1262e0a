"""The search index and its scores."""
