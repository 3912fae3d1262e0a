"""From a scope's evidence to its snapshot: route by content type, draft each group, then assemble."""
