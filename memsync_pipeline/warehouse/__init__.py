"""Parquet publishing and the DuckDB views. Internal."""
