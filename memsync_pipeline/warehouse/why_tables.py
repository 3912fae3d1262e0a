"""Decisions, edges and meta coverage, as warehouse tables and views."""

from memsync_pipeline.warehouse.tables import Source, View

SOURCES: tuple[Source, ...] = ()
VIEWS: tuple[View, ...] = ()
