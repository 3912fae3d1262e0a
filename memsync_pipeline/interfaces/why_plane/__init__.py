"""The why plane's requests and replies in Cerememory's shapes, shared by HTTP, gRPC and MCP."""
