"""Choose the synthesiser that the settings name."""

from collections.abc import Iterable
from typing import Any

from memsync_pipeline.model.evidence import Evidence
from memsync_pipeline.model.synthesis import Synthesiser
from memsync_pipeline.store import Store
from memsync_pipeline.synthesis.builtin import BuiltinSynthesiser
from memsync_pipeline.synthesis.llm.synthesiser import ModelSynthesiser


def open_synthesiser(store: Store, *, deadline_seconds: float | None = None) -> Synthesiser:
    """One for each run, as it holds the run's budget. Past the deadline, the built-in result stands in."""
    if store.settings.llm_model is None:
        return BuiltinSynthesiser(store.settings)
    return ModelSynthesiser(store, deadline_seconds)


def estimate(store: Store, evidences: Iterable[Evidence]) -> dict[str, Any]:
    """What synthesising these scopes would ask of a model, retries aside. Calls none."""
    return {"calls": 0} if store.settings.llm_model is None else ModelSynthesiser(store).estimate(evidences)
