"""Erasure, verification, backup, retention and monitoring. Internal."""
