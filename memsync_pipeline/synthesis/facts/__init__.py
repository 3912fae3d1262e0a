"""Facts that replace or contradict earlier ones."""
