"""Groups a tenant's memories into topics, and those into themes, under ids that stay put as more arrive."""
