"""Interpreter settings for processes that are ours alone."""

import atexit
import gc
import os


def collect_garbage_seldom() -> None:
    """Imports and batches make many objects and few cycles, which the default threshold walks again and again."""
    gc.set_threshold(100_000, 20, 20)


def start_and_exit_quickly() -> None:
    """Call it before the heavy imports. Without it, `memsync show` takes 40% more CPU time."""
    collect_garbage_seldom()
    # Pydantic would read the metadata of every installed package in search of plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # The matrices are small, and idle threads would spin on the cores that worker processes need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The last collection takes every imported class apart, only to free memory that the system is about to take back.
    atexit.register(gc.freeze)
