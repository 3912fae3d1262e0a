"""Settings of the store, the samples and the snapshots."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, SecretStr


class PipelineSettings(BaseModel):
    """Store and snapshots"""

    database_url: SecretStr | None = Field(
        default=None, description="A `postgresql://` URL for the store. Unset: SQLite, in the home folder."
    )
    embedder: Literal["wordllama", "minilm"] = Field(
        default="wordllama", description="What groups memories into topics. After a change, run `memsync reenrich`."
    )
    reader: bool = Field(
        default=True,
        description="False: the first pass alone reads memories. It needs no download and is faster, but less exact.",
    )
    model_folder: Path | None = Field(
        default=None,
        description="Holds the reader's base model: see `memsync models pull`. Unset: this user's cache folder.",
    )
    workers: int | None = Field(
        default=None, ge=1, description="Processes for a large refresh. Unset: one for each core, up to four."
    )
    top_k: int = Field(default=50, ge=1, le=1000, description="Most important memories in a sample.")
    per_topic: int = Field(default=3, ge=1, le=20, description="Most important memories of each topic in a sample.")
    max_topics: int = Field(default=50, ge=1, le=500, description="Largest topics that get places in a sample.")
    last_n: int = Field(default=50, ge=1, le=1000, description="Newest memories in a sample.")
    material_importance: float = Field(
        default=0.6, ge=0, le=1, description="A new memory this important is material by itself."
    )
    material_share: float = Field(
        default=0.05, ge=0, le=1, description="Lesser changes are material once they reach this share of the memories."
    )
    material_changes: int = Field(default=25, ge=1, description="Or once there are this many of them.")
    min_users: int = Field(
        default=1,
        ge=1,
        description="Above 1, tenant insights that fewer users share are withheld, with all quotes and memory ids.",
    )
    quote_private: bool = Field(
        default=False,
        description="Let a snapshot of a tenant of several users quote memories about health or private life, and "
        "those in languages that are not read.",
    )
