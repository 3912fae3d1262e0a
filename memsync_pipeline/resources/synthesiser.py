"""The synthesiser as a Dagster resource."""

from typing import Any

import dagster as dg
from pydantic import Field


class SynthesiserResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """Writes snapshots: the language model that the setting llm_model names, or else the built-in synthesiser."""

    # The model is no field here: Dagster and the CLI would then keep rewriting each other's snapshots.
    api_key: str | None = Field(default=None, description="Give it as an EnvVar. Unset: the setting llm_api_key.")
    run_tokens: int | None = Field(default=None, description="Unset: the setting llm_run_tokens.")
    concurrency: int | None = Field(default=None, description="Unset: the setting llm_concurrency.")

    def overrides(self) -> dict[str, Any]:
        given = {"llm_api_key": self.api_key, "llm_run_tokens": self.run_tokens, "llm_concurrency": self.concurrency}
        return {name: value for name, value in given.items() if value is not None}
