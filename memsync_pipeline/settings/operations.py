"""Settings of retention, compaction and logs."""

from pydantic import BaseModel


class OperationsSettings(BaseModel):
    """Operations"""
