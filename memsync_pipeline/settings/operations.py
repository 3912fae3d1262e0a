"""Settings of monitoring, retention, the export and logs."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, field_validator

_CENTURY = 36_500


class OperationsSettings(BaseModel):
    """Operations"""

    max_lag_minutes: float = Field(
        default=60, ge=0, description="How long a user may stay dirty, or a snapshot unpublished, before checks fail."
    )
    max_tenant_lag_hours: float = Field(
        default=26, ge=0, description="The same for a tenant; keep it above `tenant_cron`'s interval."
    )
    history_days: float = Field(default=90, ge=0, le=_CENTURY, description="How long a replaced snapshot is kept.")
    history_versions: int = Field(default=100, ge=1, le=10**9, description="The most versions kept of one scope.")
    insight_change_days: float = Field(
        default=90, ge=0, le=_CENTURY, description="How long a row of `insight_changes` is kept."
    )
    log_days: float = Field(default=30, ge=0, le=_CENTURY, description="How long Dagster's history is kept.")
    rejected_days: float | None = Field(
        default=None, ge=0, le=_CENTURY, description="How long rejected rows are kept. Unset: for good."
    )
    max_publishes: int = Field(default=16, ge=2, description="Past this many publishes, the newer are merged.")
    export_to: str | None = Field(
        default=None, description="An absolute folder or `s3://bucket/prefix` for the views as plain Parquet."
    )
    export_cron: str = Field(default="0 5 * * *", description="When Dagster exports them.")
    export_keep: int = Field(default=3, ge=1, description="Exports kept there, counting the newest.")
    log_format: Literal["text", "json"] = Field(default="text", description="Or `json`: one object a line.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="Or `debug`, `warning`, `error`."
    )

    @field_validator("export_to")
    @classmethod
    def _is_a_folder_or_on_s3(cls, address: str | None) -> str | None:
        if address is None or re.fullmatch(r"s3://[\w.-]+(/[^/?#]+)*/?", address):
            return address
        if not (folder := Path(address).expanduser()).is_absolute():
            raise ValueError("write an absolute path, or s3://bucket/prefix without credentials")
        return str(folder)
