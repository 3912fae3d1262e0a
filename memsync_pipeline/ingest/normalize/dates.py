"""Times in the spellings that people use. No result depends on the machine's clock, zone or locale."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from memsync_pipeline.errors import InvalidInput
from memsync_pipeline.ingest.normalize.values import is_blank
from memsync_pipeline.ingest.options import DateOrder
from memsync_pipeline.model.times import to_stored

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_LONGEST = 80
_ISO_IN_UTC = re.compile(r"(\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d)(?:\.(\d{1,6}))?(?:Z|\+00:00)", re.ASCII)
_NUMBER = re.compile(r"\d+([.,]\d+)?", re.ASCII)
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?", re.ASCII)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)", re.ASCII)
_YEAR_AT_EITHER_END = re.compile(r"\d\d-(0\d|1[0-2])-([0-2]\d|3[01])", re.ASCII)
_SPACED_DATE = re.compile(r"^(\d{1,2}) (\d{1,2}) (?=\d{4}\b|\d\d\b(?!:))", re.ASCII)
_CLOCK = re.compile(r"\d{1,2}([:.]\d\d([:.]\d\d(\.\d+)?)?(?![\d.])|\s*[ap]m\b)", re.ASCII | re.IGNORECASE)
_DOTTED_CLOCK = re.compile(r"(?<=\d[ T])(\d{1,2})\.(\d\d)(?:\.(\d\d))?(?![\d.])", re.ASCII)
_NAME_AFTER_OFFSET = re.compile(r"(?<=[+-]\d{4}) [A-Z]{3,4}$", re.ASCII)
_ZEROS = re.compile(r"0[-0:. T]*")
_PLACEHOLDERS = ("0001-01-01", "1899-12-30T00:00:00", "1900-01-01T00:00:00", "1970-01-01T00:00:00", "9999-12-31")
"""What programs write for "no date". One such row would stretch a snapshot over centuries."""
_TWO_DIGIT_PIVOT = 69  # as in POSIX
# dateutil reads "GMT+2" as POSIX does, two hours west. People and JavaScript mean east.
_NAME_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC) ?(?=[+-]\d)")
_ZONE_COMMENT = re.compile(r"\s*(\([^)]*\)|\[[^]]*\])$")
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11},
}
# Two defaults that differ in every part of the date show whether the text left one out.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001
_UNREADABLE = "is not a date. Write it like 2026-04-03 or 2026-04-03T09:30:00Z."


class UnknownDateOrder(Exception):
    """The value, such as 03/04/2026, is a date both with the day first and with the month first."""


class _Words(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified else _full_year(year)


def _full_year(year: int) -> int:
    return year if year >= 100 else year + (1900 if year >= _TWO_DIGIT_PIVOT else 2000)


_PARSER = parser.parser(_Words())


def order_shown_by(value: object) -> DateOrder | None:
    """The order that a value such as 25/03/2026 proves."""
    if isinstance(value, str) and (match := _YEAR_LAST.search(_SPACED_DATE.sub(r"\1/\2/", value[:_LONGEST]))):
        first, second = int(match[1]), int(match[3])
        if _YEAR_AT_EITHER_END.fullmatch(match[0]):
            return None
        if second <= 12 < first <= 31:
            return "dmy"
        if first <= 12 < second <= 31:
            return "mdy"
    return None


def joined(day: object, clock: object) -> object:
    """The time that the columns `date` and `time` give together."""
    if isinstance(clock, time) or (isinstance(clock, str) and _CLOCK.match(clock)):
        return None if is_blank(day) else f"{day.date() if isinstance(day, datetime) else day} {clock}"
    return day if is_blank(clock) else clock


class DateReader:
    """Reads the times of one file, and keeps to the order of day and month that it first sees proved."""

    def __init__(self, order: DateOrder | None = None, timezone: str = "UTC") -> None:
        self.order = order
        self.zoneless = self.placeholders = 0
        self.latest = ""
        self._assumed: DateOrder | None = None
        try:
            self._zone: tzinfo = UTC if timezone.upper() == "UTC" else ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidInput(f"The time zone {timezone!r} is unknown. Use a name like Europe/Berlin.") from None

    def read(self, value: object) -> str | None:
        """The time as the store writes it, or None if it stands for "no date"."""
        stored = self._stored(value)
        if stored is None or stored.startswith(_PLACEHOLDERS):
            self.placeholders += 1
            return None
        if stored > self.latest:
            self.latest = stored
        return stored

    def _stored(self, value: object) -> str | None:
        try:
            if isinstance(value, str) and (iso := _ISO_IN_UTC.fullmatch(value)):  # the most common, so spared the rest
                datetime.fromisoformat(value)
                return f"{iso[1]}.{iso[2]:0<6}Z" if iso[2] else f"{iso[1]}.000000Z"
            if _ZEROS.fullmatch(str(value)):
                return None
            moment = self._moment(value)
            if moment.isoformat().startswith(_PLACEHOLDERS):
                return None
            if moment.tzinfo is None:
                self.zoneless += 1
                moment = moment.replace(tzinfo=self._zone)
            return to_stored(moment)
        except InvalidInput:
            raise
        except (ValueError, ArithmeticError):
            raise InvalidInput(_UNREADABLE) from None

    def _moment(self, value: object) -> datetime:
        if isinstance(value, str) and len(value) <= _LONGEST:
            return self._from_text(value.strip())
        if isinstance(value, datetime):
            return value
        if isinstance(value, date):
            return datetime.combine(value, datetime.min.time())
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return _from_number(str(value))
        raise InvalidInput(_UNREADABLE)

    def _from_text(self, text: str) -> datetime:
        if _NUMBER.fullmatch(text):
            return _from_number(text.replace(",", "."))
        text = _DOTTED_CLOCK.sub(lambda match: ":".join(filter(None, match.groups())), text)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        text = _NAME_BEFORE_OFFSET.sub("", _ZONE_COMMENT.sub("", " ".join(text.split())))
        text = _SPACED_DATE.sub(r"\1/\2/", _NAME_AFTER_OFFSET.sub("", text))
        text = _YEAR_LAST.sub(self._year_first, text, count=1)
        one, other = (_PARSER.parse(text, default=default, tzinfos=_zone_offset) for default in _DEFAULTS)
        if one != other:
            raise InvalidInput("lacks a day, a month or a year. Write it like 2026-04-03.")
        return one

    def _year_first(self, match: re.Match[str]) -> str:
        first, second = int(match[1]), int(match[3])
        shown = order_shown_by(match[0])
        self.order = self.order or (shown and (self._assumed or shown))
        if shown and shown != self.order:
            raise InvalidInput(
                f"is in {shown} order, but the file is read as {self.order}. Correct it, or set --date-order."
            )
        order = self.order
        if order is None and not _YEAR_AT_EITHER_END.fullmatch(match[0]):
            if first == second or first > 12:
                order = "dmy"
            elif match[2] == ".":  # hardly anybody writes the month first with dots
                order = self._assumed = "dmy"
        if order is None:
            raise UnknownDateOrder(match[0])
        day, month = (first, second) if order == "dmy" else (second, first)
        return date(_full_year(int(match[4])), month, day).isoformat()


def _zone_offset(name: str | None, offset: int | None) -> int | None:
    if offset is not None or name is None:
        return offset
    if name not in _ZONE_HOURS:
        raise InvalidInput("has a zone abbreviation that is unknown or ambiguous. Write an offset like +05:30.")
    return _ZONE_HOURS[name] * 3600


def _from_number(digits: str) -> datetime:
    if _COMPACT.fullmatch(digits):
        return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}")
    if digits.startswith("0"):  # 030426 is no count of days
        raise InvalidInput(_UNREADABLE)
    number = Decimal(digits)
    if _SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1]:
        return datetime.combine(_SPREADSHEET_EPOCH, datetime.min.time()) + timedelta(seconds=round(number * 86_400))
    # Seconds, milliseconds, microseconds and nanoseconds do not overlap between 1973 and 2286.
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 10**10:
            return _EPOCH + timedelta(microseconds=round(number * 10**6 / per_second))
    raise InvalidInput(_UNREADABLE)
