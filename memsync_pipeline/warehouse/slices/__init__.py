"""Answers about part of a scope's memories, computed on demand from the warehouse and never stored."""
