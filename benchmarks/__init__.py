"""Benchmarks: `make bench`. Run them on a machine that is doing nothing else."""
