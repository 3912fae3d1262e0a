"""Dagster assets, checks, sensors and schedules. Internal."""
