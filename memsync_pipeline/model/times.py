"""Times are UTC everywhere: ISO 8601 text in the store and in JSON, whole days since 1970 in the totals."""

from datetime import UTC, date, datetime

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()


def now() -> datetime:
    return datetime.now(UTC)


def to_stored(moment: datetime) -> str:
    """Fixed width, so that text order is time order."""
    return moment.astimezone(UTC).isoformat("T", "microseconds").replace("+00:00", "Z")


def to_json(moment: datetime) -> str:
    """Like `to_stored`, without a fraction that is zero."""
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def from_stored(value: object) -> datetime | None:
    """Read ISO 8601, taking a missing zone as UTC. Anything else, which plain SQL can write, is undated."""
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def day_number(moment: date) -> int:
    return moment.toordinal() - _EPOCH_ORDINAL


def day_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH_ORDINAL)
