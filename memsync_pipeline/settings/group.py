"""The base of each section of the settings."""

from pydantic import BaseModel, ConfigDict


class Group(BaseModel):
    # Only the whole `Settings` is ever validated, so no command should wait for a validator of each section.
    model_config = ConfigDict(defer_build=True)
