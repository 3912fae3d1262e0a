"""Choose the synthesiser that the settings name."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store

if TYPE_CHECKING:
    from memsync_pipeline.model.evidence import Evidence
    from memsync_pipeline.model.synthesis import Synthesiser


def synthesiser_identity(settings: Settings) -> str:
    return "builtin"


def open_synthesiser(store: Store, *, deadline_seconds: float | None = None) -> "Synthesiser":
    from memsync_pipeline.intelligence.synthesis.builtin import BuiltinSynthesiser

    return BuiltinSynthesiser(store.settings)


def estimate(store: Store, evidences: Iterable["Evidence"]) -> dict[str, Any]:
    return {"calls": 0}
