"""Records, snapshots and table schemas. Internal."""
