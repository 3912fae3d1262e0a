"""The only code that orders the stages; workers and shards."""
