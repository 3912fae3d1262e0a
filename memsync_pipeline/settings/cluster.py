"""Settings for running on several machines."""

from pydantic import BaseModel, Field, SecretStr, field_validator


class ClusterSettings(BaseModel):
    """Several machines"""

    celery_url: SecretStr | None = Field(
        default=None,
        description="A `redis://` URL, through which workers share the sensor's runs.",
    )
    shard_users: int = Field(default=500, ge=1, description="The most dirty users that a worker takes at a time.")
    # The ceiling leaves a step time to start again before its run counts as silent.
    worker_timeout_seconds: int = Field(
        default=45, ge=5, le=90, description="A worker silent this long loses its shards."
    )

    @field_validator("celery_url")
    @classmethod
    def _is_redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        text = url.get_secret_value()
        if not text.startswith(("redis://", "rediss://")):
            raise ValueError("write it like redis://:password@host:6379/0")
        if text.startswith("rediss://") and "ssl_cert_reqs=" not in text:
            raise ValueError("add ?ssl_cert_reqs=required, without which Celery does not check the certificate")
        return url
