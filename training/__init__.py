"""Trains the first pass and the reader. Nothing here is installed with the package."""
