"""Settings for running on several machines."""

from pydantic import BaseModel


class ClusterSettings(BaseModel):
    """Several machines"""
