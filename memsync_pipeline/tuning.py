"""Interpreter settings for processes that are ours alone."""

import gc


def collect_garbage_seldom() -> None:
    """Imports and batches make many objects and few cycles, which the default threshold walks again and again."""
    gc.set_threshold(100_000, 20, 20)
