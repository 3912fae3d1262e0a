"""Get the reader ready for a batch of work. Requests never come here, since this may use the network."""

import logging
import time

from memsync_pipeline.enrich.readers import queue_outdated, stamp
from memsync_pipeline.errors import ModelUnavailable
from memsync_pipeline.settings import Settings
from memsync_pipeline.snapshots.freshness import EVERYTHING, Selection
from memsync_pipeline.store import Store
from memsync_pipeline.text.reader import first_pass, has_base_model, pull_base_model, reader_identity

RETRY_SECONDS = 600

_log = logging.getLogger(__name__)
_retry_at: dict[object, float] = {}


def fetch_reader(settings: Settings) -> bool:
    """Fetch the base model if it is wanted and missing. Returns whether the reader will read."""
    folder = settings.model_folder
    if settings.reader and not has_base_model(folder) and time.monotonic() >= _retry_at.get(folder, 0):
        try:
            pull_base_model(folder)
        except ModelUnavailable as error:
            _retry_at[folder] = time.monotonic() + RETRY_SECONDS
            _log.warning("%s Until then the less exact first pass stands in; a later refresh catches up.", error)
    return settings.reader and has_base_model(folder)


def prepare_reader(store: Store, selection: Selection = EVERYTHING) -> None:
    """Also logs a change for each selected memory that the first pass, or an earlier release, has read."""
    identity = reader_identity() if fetch_reader(store.settings) else first_pass().identity
    queue_outdated(store, stamp(identity), selection.tenant_id, selection.user_id)
