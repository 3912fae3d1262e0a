"""Risks: the problems that are still open."""
