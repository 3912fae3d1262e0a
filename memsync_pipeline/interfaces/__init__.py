"""Doors onto the core: CLI, HTTP, gRPC, MCP and the HTML report. Internal."""
