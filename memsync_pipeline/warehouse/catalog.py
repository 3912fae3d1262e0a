"""Everything that the warehouse holds."""

from memsync_pipeline.warehouse import user_health
from memsync_pipeline.warehouse.tables import changes, snapshots, trackers, why

SOURCES = (*snapshots.SOURCES, *changes.SOURCES, *why.SOURCES, *trackers.SOURCES)
VIEWS = (*snapshots.VIEWS, user_health.VIEW, *changes.VIEWS, *why.VIEWS, *trackers.VIEWS)
