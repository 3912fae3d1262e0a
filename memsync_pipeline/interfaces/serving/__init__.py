"""What the HTTP, gRPC and MCP servers need beyond the pipeline and the why plane."""
