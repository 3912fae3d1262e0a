"""Readers of file formats. Each streams a `Table` and knows nothing of the store."""
