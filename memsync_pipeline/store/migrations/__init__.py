"""Versioned schema migrations. Internal."""
