"""Running on several machines: the move to PostgreSQL, and a refresh in shards."""
