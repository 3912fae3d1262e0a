"""The memories behind a snapshot, for people to look through. All of it is masked, and read by index."""
