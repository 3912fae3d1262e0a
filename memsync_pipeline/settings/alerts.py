"""Settings of alerts."""

from datetime import time
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from memsync_pipeline.model.snapshot import INSIGHT_KINDS

_SLACK_HOST = "hooks.slack.com"


class AlertRule(BaseModel):
    """Which entries of the feed to send, and where."""

    model_config = ConfigDict(extra="forbid")

    url: SecretStr = Field(description="An `https://` webhook, or an Apprise URL such as `mailtos://` or `slack://`.")
    secret: SecretStr | None = Field(None, description="Signs a webhook.")
    format: Literal["json", "slack"] | None = Field(None, description="What a webhook takes.")
    tenants: list[str] = Field([], description="By default, all.")
    kinds: list[str] = Field([], description="By default risks and trackers, or whichever the next two are about.")
    min_severity: float | None = Field(None, ge=0, le=1, description="Of risks.")
    trackers: list[str] = Field([], description="By default, all.")
    scope: Literal["user", "tenant"] | None = Field(None, description="By default, both.")
    changes: list[Literal["appeared", "changed", "ended"]] = Field(["appeared", "changed"], min_length=1)
    digest_at: time | None = Field(None, description="Send once a day, at this time in UTC, and not at once.")

    @field_validator("kinds")
    @classmethod
    def _are_known(cls, kinds: list[str]) -> list[str]:
        if not INSIGHT_KINDS.keys() >= set(kinds):
            raise ValueError(f"use some of {', '.join(INSIGHT_KINDS)}")
        return kinds

    @model_validator(mode="after")
    def _fill_in(self) -> Self:
        try:
            address = urlsplit(self.url.get_secret_value())
        except ValueError:  # its message may quote the URL
            raise ValueError("its url is not a URL") from None
        if not address.scheme or (self.format and address.scheme not in ("http", "https")):
            raise ValueError("its url must start with https://, or have an Apprise scheme and no format")
        if address.scheme in ("http", "https"):
            self.format = self.format or ("slack" if address.hostname == _SLACK_HOST else "json")
        if self.format == "json" and not self.secret:
            raise ValueError('a webhook needs a secret to sign with, or format = "slack"')
        named = ["risk"] * (self.min_severity is not None) + ["tracker"] * bool(self.trackers)
        self.kinds = self.kinds or named or ["risk", "tracker"]
        return self


class AlertSettings(BaseModel):
    """Alerts"""

    alerts: dict[str, AlertRule] = Field({}, description="[Alert rules](alerts.md), each an `[alerts.NAME]` table.")
