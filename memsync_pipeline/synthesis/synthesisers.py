"""Choose the synthesiser that the settings name."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from memsync_pipeline.settings import Settings
from memsync_pipeline.store import Store

if TYPE_CHECKING:
    from memsync_pipeline.model.evidence import Evidence
    from memsync_pipeline.model.synthesis import Synthesiser

PROMPT_VERSION = 1
"""Raise it when a change to the prompt or the checks should rewrite what a model has written."""


def synthesiser_identity(settings: Settings) -> str:
    """Differs when snapshots would be written differently. A server's address and key are no part of it."""
    if settings.llm_model is None:
        return "builtin"
    return f"llm:{settings.llm_model}:{settings.llm_prompt_tokens}:{PROMPT_VERSION}"


def open_synthesiser(store: Store, *, deadline_seconds: float | None = None) -> "Synthesiser":
    """One for each run, as it holds the run's budget. Past the deadline, the built-in result stands in."""
    if store.settings.llm_model is None:
        from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser

        return BuiltinSynthesiser(store.settings)

    from memsync_pipeline.synthesis.llm.synthesiser import ModelSynthesiser

    return ModelSynthesiser(store, synthesiser_identity(store.settings), deadline_seconds)


def estimate(store: Store, evidences: Iterable["Evidence"]) -> dict[str, Any]:
    """What synthesising these scopes would ask of a model, retries aside. Calls none."""
    if store.settings.llm_model is None:
        return {"calls": 0}

    from memsync_pipeline.synthesis.llm.synthesiser import ModelSynthesiser

    return ModelSynthesiser(store, synthesiser_identity(store.settings)).estimate(evidences)
