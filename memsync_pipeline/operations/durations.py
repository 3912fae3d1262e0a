"""Lengths of time as people write them: 90s, 15m, 1h30m, 2d."""

import re

from memsync_pipeline.errors import InvalidInput

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]+(?:\.[0-9]+)?) ?([dhms]) ?"


def parse_seconds(text: str) -> float:
    written = text.strip().lower()
    if written == "0":
        return 0
    if not re.fullmatch(f"(?:{_PART})+", written):
        raise InvalidInput(f"{text!r} is not a length of time. Write it like 90s, 15m, 1h30m or 2d.")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_PART, written))


def describe_seconds(seconds: float) -> str:
    """The two largest units that are not zero."""
    parts, rest = [], round(seconds)
    for unit, size in _SECONDS.items():
        amount, rest = divmod(rest, size)
        if amount:
            parts.append(f"{amount}{unit}")
    return "".join(parts[:2]) or "0s"
