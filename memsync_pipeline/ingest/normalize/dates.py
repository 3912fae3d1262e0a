"""Times in the spellings that people use. No result depends on the machine's clock, zone or locale."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from itertools import combinations
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
from dateutil import parser

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.values import unwrapped
from memsync_pipeline.ingest.options import DateOrder
from memsync_pipeline.model.times import to_stored

_ORDERS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_DIGITS_IN_SOME_ORDER = re.compile(r"(?<![\d:./-])(\d\d?)([/.-]| ) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])", re.ASCII)
_RFC_3339 = r"^20\d\d-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)$"
_NUMBER = re.compile(r"\d+([.,]\d+)?", re.ASCII)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?", re.ASCII)
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d.])", re.ASCII)
# dateutil reads "PDT-0700" and "GMT+2" as POSIX does, with the opposite sign. The offset alone is right.
_NAMED_OFFSET = re.compile(r"(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?|\d ?[ap]m) ?[a-z]{0,5} ?([+-][\d:]+).*", re.IGNORECASE)
_ZONE_COMMENT = re.compile(r"\s*(\([^)]*\)|\[[^]]*\])$")
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11},
}
_PLACEHOLDERS = ("0001-01-01", "1899-12-30T00:00:00", "1900-01-01T00:00:00", "1970-01-01T00:00:00", "9999-12-31")
"""What programs write for "no date"."""
# Two defaults that differ in every part of the date show whether the text left one out.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
_LONGEST = 80


class _Words(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """As in POSIX, where dateutil would go by the clock."""
        return year if century_specified or year >= 100 else year + (1900 if year >= 69 else 2000)


_PARSER = parser.parser(_Words())


class DateReader:
    """Reads the times of one file, all in one order of day, month and year."""

    def __init__(self, order: DateOrder | None = None, timezone: str = "UTC") -> None:
        self.orders = [order] if order else list(_ORDERS)
        """Those that no date seen so far rules out."""
        self.zoneless = self.placeholders = 0
        self.latest = ""
        self._disputed: dict[tuple[DateOrder, DateOrder], tuple[int, str]] = {}
        try:
            self._zone: tzinfo = UTC if timezone.upper() == "UTC" else ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidInput(f"The time zone {timezone!r} is unknown. Use a name like Europe/Berlin.") from None

    def see(self, line: int, value: object) -> None:
        """Learn the order from a value, before any is read."""
        if isinstance(value, str) and value[4:5] != "-" and (match := _DIGITS_IN_SOME_ORDER.search(value[:_LONGEST])):
            readings = _readings(match[0])
            self.orders = [order for order in self.orders if order in readings] or self.orders
            for one, other in combinations(readings, 2):
                if readings[one] != readings[other]:
                    self._disputed.setdefault((one, other), (line, match[0]))

    def doubt(self) -> tuple[int, str] | None:
        """The line and text of the first date that the remaining orders read differently."""
        return min((place for pair, place in self._disputed.items() if {*pair} <= {*self.orders}), default=None)

    def read_standard(self, cells: list[object]) -> list[str | None]:
        """What `read` gives for times in RFC 3339, and None for other cells. One by one, a load takes 30% longer."""
        texts = pl.Series([cell if type(cell) is str and cell.isascii() else None for cell in cells], dtype=pl.String)
        moments = texts.str.extract(_RFC_3339, 0).str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
        stored = moments.dt.strftime("%Y-%m-%dT%H:%M:%S%.6fZ")
        self.latest = max(self.latest, str(stored.max() or ""))
        return stored.to_list()

    def read(self, value: object) -> str | None:
        """The time as the store writes it, or None if it stands for "no date"."""
        try:
            moment = self._moment(value if type(value) is str else unwrapped(value))
            if not 1970 < moment.year < 9999 and moment.isoformat().startswith(_PLACEHOLDERS):
                self.placeholders += 1
                return None
            if moment.tzinfo is None:
                self.zoneless += 1
                moment = moment.replace(tzinfo=self._zone)
            stored = to_stored(moment)
        except InvalidInput:
            raise
        except (ValueError, ArithmeticError):
            raise InvalidInput("is not a date. Write it like 2026-04-03 or 2026-04-03T09:30:00Z.") from None
        if moment.year <= 1970 and stored.startswith(_PLACEHOLDERS):
            return self.read(0)
        self.latest = max(self.latest, stored)
        return stored

    def _moment(self, value: object) -> datetime:
        if isinstance(value, date):
            return value if isinstance(value, datetime) else datetime.combine(value, time())
        if isinstance(value, dict):  # Firestore and Protocol Buffers
            value = value.get("_seconds", value.get("seconds"))
        if len(text := str(value).strip()) > _LONGEST:
            raise ValueError
        if not text.strip("-0:. T"):
            return datetime.min  # noqa: DTZ901
        if _NUMBER.fullmatch(text):
            return _from_number(text.replace(",", "."))
        if "." in text[:16]:
            text = _DOTTED_CLOCK.sub(lambda match: ":".join(filter(None, match.groups())), text)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            text = _NAMED_OFFSET.sub(r"\1 \2", _ZONE_COMMENT.sub("", " ".join(text.split())))
        text = _DIGITS_IN_SOME_ORDER.sub(self._in_iso_order, text, count=1)
        options = {"tzinfos": _zone_offset, "yearfirst": self.orders == ["ymd"]}
        one, other = (_PARSER.parse(text, default, **options) for default in _DEFAULTS)  # type: ignore[call-overload]
        if one != other:
            raise InvalidInput("lacks a day, a month or a year. Write it like 2026-04-03.")
        return one  # type: ignore[no-any-return]

    def _in_iso_order(self, match: re.Match[str]) -> str:
        days = {day for order, day in _readings(match[0], len(self.orders) == 1).items() if order in self.orders}
        if len(days) != 1:
            raise InvalidInput(f"is not a date in {' or '.join(self.orders)} order. Correct it, or set --date-order.")
        return days.pop()


def is_a_time(value: object) -> bool:
    """In any order of day, month and year."""
    for order in _ORDERS:
        with suppress(InvalidInput):
            return DateReader(order).read(value) is not None
    return False


@lru_cache(maxsize=4096)
def _readings(digits: str, order_is_known: bool = False) -> dict[DateOrder, str]:
    """The day that a date such as 03/04/26 is, in each order in which it is one."""
    readings = {}
    for order, patterns in _ORDERS.items():
        for pattern in patterns:
            with suppress(ValueError):
                readings[order] = f"{datetime.strptime(re.sub('[/.-]', ' ', digits), pattern):%Y-%m-%d}"  # noqa: DTZ007
    if "." in digits and "dmy" in readings and not order_is_known:
        readings.pop("mdy", None)  # hardly anybody writes the month first with dots
    return readings


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONE_HOURS:
        raise InvalidInput("has a zone abbreviation that is unknown or ambiguous. Write an offset like +05:30.")
    return _ZONE_HOURS[name] * 3600


def _from_number(digits: str) -> datetime:
    if _COMPACT.fullmatch(digits):
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
    number = Decimal(digits)
    if 20_000 <= number <= 80_000 and digits[0] != "0":  # a spreadsheet's count of days, from 1954 to 2119
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))  # noqa: DTZ001
    # Seconds, milliseconds, microseconds and nanoseconds do not overlap between 1973 and 2286.
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 10**10:
            return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=round(number * 10**6 / per_second))
    raise ValueError
