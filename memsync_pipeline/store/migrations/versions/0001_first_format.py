"""The first format."""

from alembic import op

from memsync_pipeline.store.migrations.scripts import run_scripts

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_scripts(op.get_bind(), "first_format")
