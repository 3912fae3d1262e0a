"""Cited snapshots of agent memories.

The names in `__all__` are the public API. The modules are internal, except `resources`, `definitions` and the gRPC
stubs in `interfaces.grpc_api`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memsync_pipeline.errors import (
    InvalidInput,
    InvalidSettings,
    MemsyncError,
    ModelError,
    NotFound,
    RefreshFailed,
    StoreError,
)
from memsync_pipeline.model.scope import Scope

if TYPE_CHECKING:
    from memsync_pipeline.assets.building import build_definitions
    from memsync_pipeline.engine import Engine, RefreshResult
    from memsync_pipeline.ingest.options import IngestResult
    from memsync_pipeline.model.snapshot import Insight, Snapshot
    from memsync_pipeline.model.trackers import Tracker, TrackerReport
    from memsync_pipeline.snapshots.feed import InsightChange

__all__ = [
    "Engine",
    "IngestResult",
    "Insight",
    "InsightChange",
    "InvalidInput",
    "InvalidSettings",
    "MemsyncError",
    "ModelError",
    "NotFound",
    "RefreshFailed",
    "RefreshResult",
    "Scope",
    "Snapshot",
    "StoreError",
    "Tracker",
    "TrackerReport",
    "build_definitions",
]

# Imported on first use, so that each command pays only for what it needs.
_MODULES = {
    "Engine": "engine",
    "RefreshResult": "engine",
    "IngestResult": "ingest.options",
    "Insight": "model.snapshot",
    "InsightChange": "snapshots.feed",
    "Snapshot": "model.snapshot",
    "Tracker": "model.trackers",
    "TrackerReport": "model.trackers",
    "build_definitions": "assets.building",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
