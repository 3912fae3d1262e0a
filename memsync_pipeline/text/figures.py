"""Dates and amounts in English text."""

import re

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
DATE = re.compile(
    rf"(?=[\dA-Zt])\b(?:\d{{4}}-\d\d-\d\d"
    rf"|(?:{_WEEKDAY},? )?(?:(?:the )?{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? \d{{4}})?"
    rf"|the \d{{1,2}}(?:st|nd|rd|th)\b|(?<!last ){_WEEKDAY}"
    rf"|(?:(?<=\bfor )|(?<=\bto )|(?<=\bby )|(?<=\buntil )|(?<=\bend of ))(?:{_MONTH}|Q[1-4])(?: \d{{4}})?)"
)
_NUMBER = r"(?<![\d.,])\d++(?:,\d{3})*+(?:\.\d++)?"
_SCALE = r" ?(?:[kKmMB]\b|bn\b|thousand\b|[mb]illion\b|trillion\b)"
AMOUNT = re.compile(rf"[$€£¥]{_NUMBER}(?:{_SCALE})?|{_NUMBER}(?: ?(?:%|percent\b|x\b)|{_SCALE})|\d{{1,3}}(?:,\d{{3}})+")
"""Money, a percentage or a large number."""
_SPELT = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SPELT_NUMBER = rf"\b(?P<spelt>(?ai:{'|'.join(_SPELT)}))\b(?:{_SCALE})?"
_FIGURE = re.compile(rf"(?P<date>{DATE.pattern})|{AMOUNT.pattern}|{_NUMBER}|{_SPELT_NUMBER}")
_SCALES = {"k": 1e3, "th": 1e3, "m": 1e6, "mi": 1e6, "b": 1e9, "bn": 1e9, "bi": 1e9, "tr": 1e12}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def has_figure(text: str) -> bool:
    return _FIGURE.search(text) is not None


def differing_figures(first: str, second: str) -> tuple[str, str] | None:
    """A date or number of each text that the other lacks, as written. "$2M" is "$2,000,000"."""
    one, other = ({_value(match): match[0] for match in _FIGURE.finditer(text)} for text in (first, second))
    only_one = [written for value, written in one.items() if value not in other]
    only_other = [written for value, written in other.items() if value not in one]
    return (only_one[0], only_other[0]) if only_one and only_other else None


def _value(figure: re.Match[str]) -> object:
    written = figure[0]
    if re.fullmatch(r"\d{4}-\d\d-\d\d", written):
        return int(written[5:7]), int(written[8:])
    if figure["date"]:
        month = next((number for number, name in enumerate(_MONTHS, 1) if name in written), None)
        day = re.search(r"\b\d{1,2}(?!\d)", written)
        return (month, day and int(day[0])) if month or day else written
    scale = re.search(_SCALE, written)
    spelt = figure["spelt"]
    number = _SPELT.index(spelt.lower()) + 2 if spelt else float(re.sub(r"[^\d.]", "", written))
    return number * (_SCALES[scale[0].strip().lower()[:2]] if scale else 1)
