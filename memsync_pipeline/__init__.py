"""Cited snapshots of agent memories."""
