"""File readers, importers and live sources. Internal."""
