"""Enrichment, sampling, routing, synthesis and refresh. Internal."""
