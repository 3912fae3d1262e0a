"""Settings of the HTTP, gRPC and MCP servers."""

from pydantic import BaseModel, Field

EXPLORER_PORT = 8430


class ServingSettings(BaseModel):
    """Servers"""

    read_deadline_seconds: float = Field(
        default=10,
        ge=0,
        le=3600,
        description="How long a served read of a dirty snapshot waits for the model. Then the built-in result answers.",
    )
    publish_delay_seconds: float = Field(
        default=2,
        ge=0,
        le=3600,
        description="How long a server gathers recomputed snapshots and deletes before it publishes them together.",
    )
    max_request_bytes: int = Field(
        default=16 * 2**20, ge=1024, le=2**30, description="The largest HTTP body or gRPC message."
    )
    max_import_bytes: int = Field(
        default=64 * 2**20, ge=1024, le=2**30, description="The largest HTTP body of an archive import."
    )
    explorer_url: str = Field(
        default=f"http://127.0.0.1:{EXPLORER_PORT}",
        pattern="^https?://[^/?#]+$",
        description="Where Dagster's links find the explorer. `memsync ui` sets it to the one that it starts.",
    )
