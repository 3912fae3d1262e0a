"""The errors that callers may catch. Each message says where, what, and what to do next."""

import sys


class MemsyncError(Exception):
    """Base of every error that the pipeline raises on purpose."""


class InvalidInput(MemsyncError, ValueError):
    """A record, file, argument or query cannot be accepted."""


class InvalidSettings(MemsyncError):
    """`memsync.toml`, a profile or a `MEMSYNC_*` variable holds something unusable."""


class NotFound(MemsyncError, LookupError):
    """The record or scope does not exist, or belongs to someone else."""


class StoreError(MemsyncError):
    """The store or the warehouse cannot be opened, read or written."""


class RefreshFailed(MemsyncError):
    """A snapshot could not be brought up to date."""


class ModelError(MemsyncError):
    """The language model's server refuses the key or the settings, so retrying cannot help."""


class ModelUnavailable(MemsyncError):
    """The reader's base model is missing or damaged, or cannot be fetched."""


def require_posix() -> None:
    """Publishing syncs folders, and the daemon needs process groups and SIGHUP."""
    if sys.platform == "win32":
        raise MemsyncError("memsync runs on Linux and macOS. On Windows, install and run it inside WSL.")
