"""The store as a Dagster resource."""

from typing import Any

import dagster as dg
from pydantic import Field

from memsync_pipeline.resources.synthesiser import SynthesiserResource
from memsync_pipeline.settings import Settings, load_settings
from memsync_pipeline.store import Store


class StoreResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A home folder: its settings, its store and its warehouse files."""

    home: str | None = Field(default=None, description="Unset: MEMSYNC_HOME, else ./.memsync.")
    previews: bool | None = Field(default=None, description="Unset: the setting dagster_previews.")

    def settings(self, **overrides: Any) -> Settings:
        if self.previews is not None:
            overrides["dagster_previews"] = self.previews
        return load_settings(self.home, **overrides)

    def open(self, synthesiser: SynthesiserResource | None = None) -> Store:
        """Pass the synthesiser wherever a snapshot may be written, which any publish can do."""
        return Store(self.settings(**(synthesiser.overrides() if synthesiser else {})))
