"""Settings of the model synthesiser."""

from pydantic import BaseModel


class LanguageModelSettings(BaseModel):
    """Language model"""
