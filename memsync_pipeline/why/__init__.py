"""The why plane: reasons, journal, search, graph and archives. Internal."""
