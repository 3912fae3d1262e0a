"""Skepticism points: claims to read with care."""
