"""Trends: subjects whose share has changed."""
