"""Alembic's entry point. `upgrade.ensure_current` supplies the connection and its transaction."""

from alembic import context

from memsync_pipeline.store.migrations.upgrade import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
