"""Keep the home folder's Dagster instance in PostgreSQL."""

import os
import re
from pathlib import Path

import sqlalchemy as sa

from memsync_pipeline.assets.instance import dagster_home, open_instance
from memsync_pipeline.assets.instance.history import erase_previews
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.settings import Settings
from memsync_pipeline.store.migrations.upgrade import VERSION_TABLE

URL_VARIABLE = "DAGSTER_POSTGRES_URL"
_SCHEME = "postgresql+psycopg2://"
"""With SQLAlchemy's default driver, dagster-postgres creates its tables and then fails on every event."""
_STORAGE = Path(__file__).with_name("cluster.yaml")


def use_postgres(settings: Settings) -> Path:
    """Add the storage to the instance's dagster.yaml, unless it names one, and create the tables. Returns the file."""
    config = dagster_home(settings.home) / "dagster.yaml"
    text = config.read_text(encoding="utf-8")
    has_storage = re.search(r"^storage\s*:", text, re.MULTILINE)
    if not has_storage or URL_VARIABLE in text:
        _check_database()
    if not has_storage:
        erase_previews(settings)  # the old history stays behind, where no later erasure would look
        config.write_text(text + _STORAGE.read_text(encoding="utf-8"), encoding="utf-8")
    open_instance(settings.home).dispose()
    return config


def _check_database() -> None:
    advice = f"Set {URL_VARIABLE} to a database for Dagster alone, like {_SCHEME}user:password@host/dagster."
    url = os.environ.get(URL_VARIABLE, "")
    if not url.startswith(_SCHEME):
        raise InvalidSettings(f"{URL_VARIABLE} is unset or does not start with {_SCHEME}. {advice}")
    try:
        is_the_store = sa.inspect(sa.create_engine(url, poolclass=sa.NullPool)).has_table(VERSION_TABLE)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidSettings(f"{URL_VARIABLE} is malformed. {advice}") from None
    except sa.exc.DBAPIError as error:
        raise InvalidSettings(f"Dagster's database failed: {str(error.orig).splitlines()[0]}. {advice}") from None
    if is_the_store:
        raise InvalidSettings(f"{URL_VARIABLE} names the store's database, and their table names clash. {advice}")
