"""The second format."""

from alembic import op

from memsync_pipeline.store.migrations.scripts import run_scripts

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_scripts(op.get_bind(), "second_format")
