"""Scores the product, through its public interface, on labelled public data. See docs/quality.md."""
