"""Settings of the Dagster assets, sensors and schedules."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, Field, field_validator


class OrchestrationSettings(BaseModel):
    """Dagster"""

    dagster_previews: bool = Field(
        default=False,
        description="Show sampled text and summaries in Dagster's UI, which stores them in its event log.",
    )
    dagster_reported_partitions: int = Field(
        default=50, ge=0, description="Partitions that a run over many scopes reports to Dagster, after publishing all."
    )
    sensor_seconds: int = Field(default=10, ge=1, description="Time between looks for dirty users and inbox files.")
    tenant_cron: str = Field(default="0 3 * * *", description="When every tenant's snapshot is recomputed.")
    dream_cron: str = Field(default="0 2 * * *", description="When raw journal entries are grouped into memories.")
    maintenance_cron: str = Field(
        default="0 4 * * *", description="When history is pruned, and the warehouse compacted and checked."
    )
    freshness_cron: str = Field(default="*/30 * * * *", description="When Dagster's freshness checks run.")
    schedule_timezone: str = Field(default="UTC", description="The time zone of every schedule, such as `Europe/Oslo`.")

    @field_validator("schedule_timezone")
    @classmethod
    def _is_a_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError("use a name from the time zone database, such as Europe/Oslo") from None
        return name
