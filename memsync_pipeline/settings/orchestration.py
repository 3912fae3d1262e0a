"""Settings of the Dagster assets, sensors and schedules."""

from pydantic import BaseModel


class OrchestrationSettings(BaseModel):
    """Dagster"""
