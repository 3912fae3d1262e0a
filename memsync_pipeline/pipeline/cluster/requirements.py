"""What running on workers needs, checked before anything starts."""

from importlib.util import find_spec

from memsync_pipeline.errors import InvalidSettings
from memsync_pipeline.settings import Settings


def require_cluster(settings: Settings) -> str:
    """Returns Redis's URL."""
    if settings.celery_url is None:
        raise InvalidSettings("Workers need Redis. Set MEMSYNC_CELERY_URL to a URL like redis://host:6379/0.")
    if settings.database_url is None:
        raise InvalidSettings(
            "celery_url is set, but machines cannot share a SQLite store. "
            "Run `memsync move-store` and set MEMSYNC_DATABASE_URL, or unset celery_url."
        )
    if not all(map(find_spec, ("dagster_celery", "dagster_postgres", "redis"))):
        raise InvalidSettings("celery_url needs Celery and its drivers. Install the `celery` extra.")
    return settings.celery_url.get_secret_value()


def require_redis(settings: Settings) -> None:
    url = require_cluster(settings)
    import redis

    try:
        with redis.Redis.from_url(url, socket_connect_timeout=10, socket_timeout=10) as client:
            client.ping()
    except ValueError:
        raise InvalidSettings("celery_url is malformed. Write it like redis://:password@host:6379/0.") from None
    except redis.RedisError as error:
        raise InvalidSettings(f"Redis does not answer: {str(error).rstrip('.')}. Check it and celery_url.") from None
