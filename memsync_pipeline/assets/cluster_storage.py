"""Keep the home folder's Dagster instance in PostgreSQL."""

import os
from pathlib import Path

import sqlalchemy as sa
import yaml

from memsync_pipeline.assets.history import erase_previews
from memsync_pipeline.assets.instance import dagster_home, open_instance
from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.settings import Settings
from memsync_pipeline.store.migrations.upgrade import VERSION_TABLE

URL_VARIABLE = "DAGSTER_POSTGRES_URL"
_STORAGE = Path(__file__).with_name("cluster.yaml")


def use_postgres(settings: Settings) -> Path:
    """Add the storage to the instance's dagster.yaml, unless it names one, and create the tables. Returns the file."""
    config = dagster_home(settings.home) / "dagster.yaml"
    text = config.read_text(encoding="utf-8")
    if "storage" not in (yaml.safe_load(text) or {}):
        _check_database()
        erase_previews(settings)  # the old history stays behind, where no later erasure would look
        config.write_text(text + _STORAGE.read_text(encoding="utf-8"), encoding="utf-8")
    open_instance(settings.home).dispose()
    return config


def _check_database() -> None:
    advice = f"Set {URL_VARIABLE} to the postgresql:// URL of a database for Dagster alone."
    url = os.environ.get(URL_VARIABLE, "")
    if not url.startswith(("postgresql://", "postgresql+")):
        raise InvalidSettings(f"Dagster needs storage that every machine can reach. {advice}")
    try:
        is_the_store = sa.inspect(sa.create_engine(url, poolclass=sa.NullPool)).has_table(VERSION_TABLE)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidSettings(f"{URL_VARIABLE} is malformed. {advice}") from None
    except sa.exc.DBAPIError as error:
        raise InvalidSettings(f"Dagster's database failed: {str(error.orig).splitlines()[0]}. {advice}") from None
    if is_the_store:
        raise InvalidSettings(f"{URL_VARIABLE} names the store's database, and their table names clash. {advice}")
