"""Where the last pull of a live source ended, and where the next must begin."""

import json
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from memsync_pipeline.model.times import from_stored, now, to_stored
from memsync_pipeline.settings.sources import SqlSource

CursorType = Literal["time", "time as text", "number", "text"]
_EPOCH_SECONDS = (10**9, 10**10)


class Bound(NamedTuple):
    """The lowest cursor value to read, inclusive, so that rows with equal values are never split."""

    type: CursorType
    value: Any


class Cursor:
    """The highest value seen in the cursor column."""

    def __init__(self, stored: str | None) -> None:
        self._highest = Bound(*json.loads(stored)) if stored else None
        self._now = to_stored(now())

    def stored(self) -> str | None:
        return json.dumps(self._highest) if self._highest else None

    def see(self, value: object) -> None:
        if value is None:
            return
        if isinstance(value, int | float | Decimal):
            seen = Bound("number", value if isinstance(value, int) else float(value))
        elif "-" in str(value) and (moment := from_stored(str(value))):
            # One row dated next year must not hide all others until then.
            seen = Bound("time" if isinstance(value, date) else "time as text", min(to_stored(moment), self._now))
        else:
            seen = Bound("text", str(value))
        if self._highest is None or (seen.type == self._highest.type and seen.value > self._highest.value):
            self._highest = seen

    def lower_bound(self, source: SqlSource) -> Bound | None:
        """Somewhat behind the cursor: a transaction may commit after one that took a higher value."""
        if self._highest is None or self._highest.type == "text":
            return self._highest
        kind, value = self._highest
        if kind != "number":
            earliest = datetime.fromisoformat(max(value, "1900-01-01T00:00:00Z"))
            return Bound(kind, earliest - timedelta(seconds=source.lookback_seconds))
        for per_second in (1, 10**3, 10**6, 10**9):
            if _EPOCH_SECONDS[0] <= value / per_second < _EPOCH_SECONDS[1]:
                return Bound(kind, value - max(source.lookback_ids, int(source.lookback_seconds * per_second)))
        return Bound(kind, value - source.lookback_ids)
