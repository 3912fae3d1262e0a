"""Settings of the live sources and the inbox."""

from pydantic import BaseModel


class SourceSettings(BaseModel):
    """Sources"""
