"""Titles for groups of memories: a phrase that they share, or a general subject name that is true of them."""
