"""What a server tells a caller about an error, in the terms of each protocol."""

import logging
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput, MemsyncError, NotFound, RefreshFailed, StoreError
from memsync_pipeline.interfaces.serving import errors
from memsync_pipeline.model.why.content import ContentTooLarge
from memsync_pipeline.store.failures import describe
from memsync_pipeline.why.archive import DamagedArchive

_log = logging.getLogger(__name__)


class Codes(NamedTuple):
    status: int
    code: str
    grpc_status: str


class Failure(NamedTuple):
    codes: Codes
    message: str


_CODES: dict[type[Exception], Codes] = {
    errors.Unauthenticated: Codes(401, "UNAUTHORIZED", "UNAUTHENTICATED"),
    errors.Forbidden: Codes(403, "FORBIDDEN", "PERMISSION_DENIED"),
    errors.MissingUser: Codes(400, "MISSING_END_USER_ID", "INVALID_ARGUMENT"),
    errors.ProjectNamed: Codes(400, "PROJECTS_UNSUPPORTED", "INVALID_ARGUMENT"),
    errors.Unconfirmed: Codes(400, "FORGET_UNCONFIRMED", "FAILED_PRECONDITION"),
    errors.UnsupportedCue: Codes(400, "MODALITY_UNSUPPORTED", "INVALID_ARGUMENT"),
    errors.TooLarge: Codes(413, "CONTENT_TOO_LARGE", "INVALID_ARGUMENT"),
    ContentTooLarge: Codes(413, "CONTENT_TOO_LARGE", "INVALID_ARGUMENT"),
    DamagedArchive: Codes(409, "IMPORT_CONFLICT", "INVALID_ARGUMENT"),
    InvalidInput: Codes(400, "VALIDATION_ERROR", "INVALID_ARGUMENT"),
    NotFound: Codes(404, "RECORD_NOT_FOUND", "NOT_FOUND"),
}


def failure_of(error: Exception) -> Failure:
    """A fault of the server's is logged, and told only in outline: its details may name paths, hosts or other users."""
    for kind in type(error).__mro__:
        if kind in _CODES:
            return Failure(_CODES[kind], str(error))
    _log.error("A request failed: %s", describe(error), exc_info=None if isinstance(error, MemsyncError) else error)
    advice = "The server's log has the reason."
    if isinstance(error, MemsyncError):
        subject = "The snapshot could not be recomputed" if isinstance(error, RefreshFailed) else "The server failed"
        subject = "The store cannot be reached" if isinstance(error, StoreError) else subject
        return Failure(Codes(503, "UNAVAILABLE", "UNAVAILABLE"), f"{subject}. Try again later. {advice}")
    return Failure(Codes(500, "INTERNAL_ERROR", "INTERNAL"), f"The server failed. {advice}")
