"""Which memories a slice holds. Keys and values are users' text, and reach SQL only as bound parameters."""

import math
import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.model.scope import Scope, check_storable

MAX_FILTERS = 20
MAX_FILTER_LENGTH = 1000
METADATA = "metadata."
"""Before a metadata key that has a built-in key's name."""
BUILT_IN = ("tag", "content_type", "theme", "risk", "tracker", "signal")
SIGNALS = {"risk": "Problems of any kind", "leaving": "Talk of leaving"}
"""Those that a slice can be cut by. `private` is not one: beside other filters, its count would tell whose."""

_FILTER = re.compile(r"([^<>=]+?)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)


class Filter(NamedTuple):
    key: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


class Slice(NamedTuple):
    """The scope's memories for which every filter holds, between two days of UTC, both inclusive."""

    scope: Scope
    filters: tuple[Filter, ...] = ()
    start: date | None = None
    end: date | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.filters or self.start or self.end)

    def as_json(self) -> dict[str, object]:
        start, end = (day and day.isoformat() for day in (self.start, self.end))
        return {"where": list(map(str, self.filters)), "from": start, "to": end}

    def __str__(self) -> str:
        days = [f"{word} {day}" for word, day in (("from", self.start), ("to", self.end)) if day]
        return ", ".join([*map(str, self.filters), *days])


def parse_slice(
    scope: Scope, where: str | Sequence[str] = (), start: date | str | None = None, end: date | str | None = None
) -> Slice:
    where = [where] if isinstance(where, str) else where
    if len(where) > MAX_FILTERS:
        raise InvalidInput(f"There are {len(where):,} filters. Use at most {MAX_FILTERS}.")
    first, last = _day("from", start), _day("to", end)
    if first and last and first > last:
        raise InvalidInput(f"The slice runs from {first} to {last}, which is earlier. Swap the dates.")
    return Slice(scope, tuple(map(_filter, where)), first, last)


def checked_key(text: str) -> str:
    if not 0 < len(text.strip()) <= MAX_FILTER_LENGTH:
        raise InvalidInput(f"A key has 1 to {MAX_FILTER_LENGTH:,} characters. Name one, such as plan.")
    key = check_storable("The key", text).strip()
    return "tag" if key == "tags" else key


def _filter(text: str) -> Filter:
    if len(text) > MAX_FILTER_LENGTH:
        raise InvalidInput(f"A filter has {len(text):,} characters. Use at most {MAX_FILTER_LENGTH:,}.")
    if not (match := _FILTER.fullmatch(check_storable("A filter", text))):
        raise InvalidInput(f"The filter {text!r} is not KEY=VALUE. Write, for example, plan=pro or 'stars<=2'.")
    found = Filter(checked_key(match[1]), match[2].replace("==", "="), match[3].strip())
    if found.operator not in ("=", "!=") and (found.key in BUILT_IN or number(found.value) is None):
        raise InvalidInput(
            f"The filter {text!r} compares with {found.operator}, which takes a metadata key and a number. "
            "Use = or != for text, and from and to for dates."
        )
    if found.key == "signal" and found.value not in SIGNALS:
        raise InvalidInput(f"The filter {text!r} names no signal. Use {' or '.join(SIGNALS)}, or {METADATA}signal.")
    return found


def number(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def _day(name: str, value: date | str | None) -> date | None:
    try:
        return None if value is None else date.fromisoformat(value if isinstance(value, str) else f"{value:%F}")
    except ValueError:
        raise InvalidInput(f"The {name} date {str(value)[:40]!r} is not a day. Write it like 2026-03-31.") from None
