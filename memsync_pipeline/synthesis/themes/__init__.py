"""Themes: what a scope's memories are about."""
