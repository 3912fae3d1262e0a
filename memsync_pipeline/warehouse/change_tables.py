"""The feed of changed insights, as a warehouse table and view."""

from memsync_pipeline.warehouse.tables import Source, View

SOURCES: tuple[Source, ...] = ()
VIEWS: tuple[View, ...] = ()
