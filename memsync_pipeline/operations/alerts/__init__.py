"""Send the entries of the feed that the rules in the settings choose. See docs/alerts.md."""
