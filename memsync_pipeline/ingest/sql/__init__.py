"""Live sources: queries on other databases."""
