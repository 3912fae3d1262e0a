"""Everything that the warehouse holds."""

from memsync_pipeline.warehouse import change_tables, snapshot_tables, tracker_tables, user_health, why_tables

SOURCES = (*snapshot_tables.SOURCES, *change_tables.SOURCES, *why_tables.SOURCES, *tracker_tables.SOURCES)
VIEWS = (*snapshot_tables.VIEWS, user_health.VIEW, *change_tables.VIEWS, *why_tables.VIEWS, *tracker_tables.VIEWS)
