"""Small pieces of English: dates, counts, lists and quotes."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from memsync_pipeline.model.analysis import Marked
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.text.cleaning import clean
from memsync_pipeline.text.sentences import sentence_spans
from memsync_pipeline.text.tokens import stem, words

QUOTE_LENGTH = 200
SHORT_CLAUSE = 35
_DREAM_HEADING = re.compile(r"^Dream summary for session .*?: (?=\S)")
_CLAUSE_BREAK = re.compile(r"[,;:] +| [—–-] |[—–]")
_SPACE = re.compile(" +")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SMALL_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def day(moment: date) -> str:
    # Not strftime, whose month names follow the process's locale.
    return f"{moment.day} {MONTHS[moment.month - 1]} {moment.year}"


def period(first: date, last: date) -> str:
    """ "on 3 Mar 2025", or "from 3 Mar to 9 Apr 2025"."""
    start, end = day(first), day(last)
    if start == end:
        return f"on {start}"
    return f"from {start.rpartition(' ')[0] if first.year == last.year else start} to {end}"


def duration(days: int) -> str:
    if days < 12:
        return counted(days, "day", spell=True)
    if days < 75:
        return counted(round(days / 7), "week", spell=True)
    return counted(round(days / 30.4), "month", spell=True)


def counted(count: int, noun: str, *, spell: bool = False) -> str:
    number = _SMALL_NUMBERS[count] if spell and count < len(_SMALL_NUMBERS) else f"{count:,}"
    if count == 1:
        return f"{number} {noun}"
    return f"{number} {noun[:-1]}ies" if noun == "memory" else f"{number} {noun}s"


def times(count: int) -> str:
    return "once" if count == 1 else "twice" if count == 2 else f"{count:,} times"


def percent(share: float) -> str:
    """A small one has two digits, or it could double "from 1% to 1%"."""
    return f"{Decimal(f'{100 * share:.2g}'):f}%" if share < 0.03 else f"{share:.0%}"


def listed(items: Sequence[str]) -> str:
    if len(items) < 2:
        return "".join(items)
    # "a and b, and c" keeps a pair together where "a and b and c" would not.
    return ", ".join(items[:-1]) + (", and " if any(" and " in item for item in items) else " and ") + items[-1]


def capitalised(text: str) -> str:
    """With a capital first letter, unless it starts with a name like iPhone or max_size."""
    first = text.partition(" ")[0]
    return text[0].upper() + text[1:] if first.islower() and "_" not in first and "." not in first else text


def without_heading(text: str) -> str:
    """The why plane's summaries all open with the same words, which say nothing of their subject."""
    return _DREAM_HEADING.sub("", text) if text.startswith("Dream summary") else text


def clip(text: str, length: int = QUOTE_LENGTH, *, around: int = 0) -> str:
    """One line of `text` that keeps the character at `around`, cut at a sentence or a word where possible."""
    body = without_heading(text)
    if len(body) <= length:
        return _on_one_line(body)
    text, around, lead = body, max(0, around - len(text) + len(body)), ""
    if len(text) > length and around > length * 0.6:
        start = around - length // 3
        text, lead = text[max(text.find(" ", start, around) + 1, start) :], "…"
    text = _on_one_line(text[: length * 4])
    if len(text) <= length:
        return lead + text
    sentence_end = max(text.rfind(mark, 0, length) for mark in (". ", "? ", "! ", "。"))
    if sentence_end > length * 0.45 and not around:
        return text[: sentence_end + 1]
    space = text.rfind(" ", length // 2, length)
    return f"{lead}{text[: space if space > 0 else length].rstrip(',;:')}…"


def _on_one_line(text: str) -> str:
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def clause(text: str, span: Sequence[int], cue: Sequence[int] = ()) -> str:
    """A sentence. Of a long one, the whole clauses around the words at `cue`, with an ellipsis where it is cut."""
    start, end = span
    if end - start <= QUOTE_LENGTH:
        return _on_one_line(text[start:end])
    first, last = cue or (start, start)
    for breaks in (_CLAUSE_BREAK, _SPACE):
        edges = [start, *(found.end() for found in breaks.finditer(text, start, end)), end]
        fitting = [
            (left, right)
            for left in edges
            for right in edges
            if left <= first and last <= right and SHORT_CLAUSE <= right - left <= QUOTE_LENGTH
        ]
        if fitting:
            # A clause's subject is more often before it than after.
            left, right = min(fitting, key=lambda edge: (max(edge[0], first - QUOTE_LENGTH // 2), edge[0] - edge[1]))
            return f"{'…' * (left > start)}{_on_one_line(text[left:right]).rstrip(',;:—– ')}{'…' * (right < end)}"
    return clip(text[start:end], around=first - start)


def on_subject(text: str, title: str) -> str:
    """A short text whole; of a long one, the first sentence that says most of the title."""
    if len(text) > QUOTE_LENGTH:
        wanted = set(map(stem, words(title)))
        spans = [(start, end) for start, end in sentence_spans(text[:2000]) if end - start >= SHORT_CLAUSE]
        if spans and wanted.intersection(map(stem, words(text[:2000]))):
            sentences = [text[start:end] for start, end in spans]
            # One that is full of masks or links reads badly.
            return clip(max(sentences, key=lambda s: len(wanted & {*map(stem, words(s))}) - 0.6 * (clean(s) != s)))
    return clip(text)


def marked(memory: Memory, mark: Marked | None) -> str:
    """The sentence that enrichment marked, or else the memory's opening."""
    return clause(memory.text, mark["span"]) if mark else clip(memory.text)


def quoted(text: str, memory: Memory | None = None) -> str:
    """A quote with the day it was noted, without which its "last week" means nothing. It takes a full stop after."""
    quote = f"“{text.rstrip('.,;: 。')}”"
    return f"{quote} ({day(memory.created_at)})" if memory and memory.created_at else quote
