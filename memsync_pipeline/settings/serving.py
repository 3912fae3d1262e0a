"""Settings of the HTTP, gRPC and MCP servers."""

from pydantic import BaseModel


class ServingSettings(BaseModel):
    """Servers"""
