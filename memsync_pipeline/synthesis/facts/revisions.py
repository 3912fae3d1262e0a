"""Figures and dates in memories, and the pairs of memories that disagree about one or replace one another."""

import re
import string
from functools import lru_cache
from typing import NamedTuple

from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.synthesis.phrases import WORDS, stem_of, stems_of
from memsync_pipeline.synthesis.sample import Sample, in_time_order, is_report, overlap
from memsync_pipeline.synthesis.wording import MONTHS, QUOTE_LENGTH, clip

SCAN_LENGTH = 800
DAYS_UNTIL_A_FIGURE_IS_STALE = 90

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_WEEKDAY = r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
_DATE = (
    rf"\d{{4}}-\d\d-\d\d|(?:{_WEEKDAY},? )?(?:(?:the )?{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? \d{{4}})?"
    rf"|the \d{{1,2}}(?:st|nd|rd|th)\b|(?<!last ){_WEEKDAY}"
    rf"|(?:(?<=\bfor )|(?<=\bto )|(?<=\bby )|(?<=\buntil )|(?<=\bend of ))(?:{_MONTH}|Q[1-4])(?: \d{{4}})?"
)
DATE = re.compile(rf"(?=[\dA-Zt])\b(?:{_DATE})")
FIGURE = re.compile(
    r"(?<![\w#.:/-])(?P<currency>[$€£¥])?(?P<number>\d+(?:,\d{3})*(?:\.\d+)?)"
    r"(?: ?(?P<scale>[kKmMB]\b|bn\b|thousand\b|million\b|billion\b|trillion\b))?"
    r"(?: ?(?P<percent>%|percent\b)| ?(?P<noun>[A-Za-z]{2,})\b)?(?![\w:/]|[.-]\d)"
)
_AMOUNT = re.compile(r"[$€£¥]\d|\d ?(?:%|percent|[kKMBx]\b|bn\b|[mb]illion|trillion)|\d,\d{3}")
_YEAR = re.compile(r"(?:19|20)\d\d")
_SCALES = {"k": 1e3, "th": 1e3, "m": 1e6, "mi": 1e6, "b": 1e9, "bn": 1e9, "bi": 1e9, "tr": 1e12}
# Cheap tests that spare most sentences the full patterns. `re` skips ahead if each alternative opens with a literal.
_MAY_HOLD_VALUE = re.compile("|".join((*string.digits, "day", *MONTHS)))
_MAY_FILL_SLOT = re.compile(r" (?:liv|work|use|(?:moved|relocated|switched) (?:to|from) |job at )")
_SLOT_OPENINGS = ("liv", "work", "use", "mov")
_MAY_NAME_DATE = re.compile("|".join(("day", *MONTHS, r"Q\d")))
_MAY_NUMBER_DATE = re.compile(r"\d(?:-\d|st|nd|rd|th)")
_DIGIT = re.compile(r"\d")
SENTENCE = re.compile(r"(?:[^.!?;|\n]++|\.(?=\S))++[.!?;]?")
_STATES, _GUESSES, _CHANGE_WORDS, _REPORTING = (WORDS[name] for name in ("states", "guesses", "changes", "reporting"))
_STATES_OR_CHANGES = _STATES | _CHANGE_WORDS
# With every ASCII character in the table, `translate` is several times as fast.
_NO_PUNCTUATION = [" " if character in ".,:;!()" else character for character in map(chr, range(128))]
_PAST = re.compile(r"\b(?:was|were|had|reached|grew|rose|fell|totall?ed)\b")
_REQUEST = re.compile(
    r"\s*(?:what|when|where|who|how|why|is|are|was|do|does|did|can|could|will|would|please|tell|let|if"
    r"|i (?:need|want))\b",
    re.IGNORECASE,
)
_CHANGE = re.compile(
    r"\b(?:now(?! that)|no longer|instead of|moved|relocated|pushed|slipped|postponed|rescheduled|delayed|changed"
    r"|revised|updated?|correct(?:ed|ion)|switched|replaced|brought forward"
    r"|(?:raised|cut|lowered|reduced|increased|extended) (?:to|from))\b",
    re.IGNORECASE,
)
_DROPPED = re.compile(
    r"\b(?:no longer|instead of|(?:switched|moved|changed|migrated)(?: \w+){0,3} from|replaced(?! by)) "
    r"(?P<old>.{2,60}?)(?= to | with | and | because |[,.;]|$)"
)
_RESTATED = re.compile(
    r"(?P<subject>.{2,60}?) (?:(?P<be>is|are) now|now (?P<verb>(?:prefer|use|drive|own|run|report)s?)) "
)
_ATTRIBUTION = re.compile(
    r"\baccording to [^,]*|^.{0,40}?\b(?:says?|said|states?|claims?|shows?|told \w+)\b", re.IGNORECASE
)
_NAME = r"(?P<name>[A-Z][\w&-]+(?: [A-Z][\w&-]+)*)"
_SLOTS = {
    "home": re.compile(rf"\b(?:lives? in|living in|(?:moved|relocated)(?: from [A-Z][\w ]+?)? to) {_NAME}"),
    "trade": re.compile(r"\bworks? as an? (?P<name>[a-z]+(?: (?!at|in|for|and|now)[a-z]+)?)"),
    "tool": re.compile(rf"\b(?:uses?|switched to|moved to) {_NAME} for (?P<purpose>\w+(?: \w+)?)(?=\.|$)"),
    "employer": re.compile(rf"\b(?:works? (?:at|for)|working (?:at|for)|(?:new job|started working) at) {_NAME}"),
}
_SLOT_WORDS = {
    "home": re.compile("liv|moved|relocated"),
    "trade": re.compile(" as a"),
    "tool": re.compile("uses? [A-Z]|ed to [A-Z]"),
    "employer": re.compile(r"work\w* (?:at|for) |job at "),
}
"""Far quicker to seek than a pattern that opens at a word's edge."""
_HOLDER = re.compile(
    rf"(?P<role>(?:My|Our|The|[A-Z]\w+'s)(?: [a-z]+){{1,3}}) is (?P<now>now )?{_NAME}(?P<after> now)?\.?$"
)
_SINGLE = re.compile(r" (?:new|current|favou?rite|preferred) ")
_QUALIFIER = re.compile(
    rf"\b(?:Q[1-4]|(?:first|second|third|fourth|last|next) (?:quarter|half|year|month|week)|{_MONTH}|\w*\d[\w.]*\b)"
)
_INCIDENTAL = stems_of(
    "move relocate pushed slipped postponed rescheduled delayed changed revised updated corrected correction raised "
    "cut lowered reduced increased extended planned scheduled set confirmed agreed stands reached says"
)


class Claim(NamedTuple):
    memory: Memory
    sentence: str
    unit: str
    """ "date", a slot such as "home", a currency, "%", or the thing counted."""
    value: float | tuple[int | str | None, ...]
    shown: str
    subject: frozenset[str]
    rest: str
    """The sentence without the value."""
    is_change: bool = False
    """Its words say that the value is new: "moved to", "is now"."""


class Conflict(NamedTuple):
    older: Claim
    newer: Claim


class Replacement(NamedTuple):
    old: Memory
    new: Memory
    current: str
    """The words of the newer memory that state the fact."""


class Facts:
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.conflicts: list[Conflict] = []
        self.replaced: dict[int, Replacement] = {}
        """By the id of the memory that no longer holds."""
        for old_id, new_id in sorted(sample.evidence.findings.replaced_by.items()):
            old, new = sample.by_id.get(old_id), sample.by_id.get(new_id)
            if old and new:
                self.replaced[old_id] = Replacement(old, new, clip(new.text))
        memories = sorted([memory for memory in sample.citable if memory.assessed], key=in_time_order)
        self._compare_claims([claim for memory in memories for claim in self._claims(memory)])
        self._find_dropped(memories)
        self._find_restated(memories)
        self._find_successors(memories)
        self.conflicts = [
            conflict
            for conflict in self.conflicts
            if not any(claim.memory.memory_id in self.replaced for claim in conflict)
        ]

    def _claims(self, memory: Memory) -> list[Claim]:
        text = memory.text[:SCAN_LENGTH]
        claims = []
        if _MAY_FILL_SLOT.search(text) or text.startswith(_SLOT_OPENINGS):
            for unit, pattern in _SLOTS.items():
                if _SLOT_WORDS[unit].search(text) and (match := pattern.search(text)) and not DATE.search(match[0]):
                    about = f"{text[: match.start()]} {match.groupdict().get('purpose', '')}"
                    who = frozenset((memory.user_id, *self._sample.stems_in(about, memory)))
                    claims.append(Claim(memory, clip(text), unit, (match["name"],), match["name"], who, ""))
                    break
        for sentence in SENTENCE.findall(text) if _MAY_HOLD_VALUE.search(text) else ():
            if len(sentence) > QUOTE_LENGTH or sentence[-1] == "?":
                continue
            if len(sentence) < len(text) and not _MAY_HOLD_VALUE.search(sentence):
                continue
            words = sentence.translate(_NO_PUNCTUATION).split()
            first = words[0].lower()
            if _STATES_OR_CHANGES.isdisjoint(words) and first not in _CHANGE_WORDS:
                continue
            if not _GUESSES.isdisjoint(words) or first in ("worried", "maybe") or _REQUEST.match(sentence):
                continue
            change = (first in _CHANGE_WORDS or not _CHANGE_WORDS.isdisjoint(words)) and _CHANGE.search(sentence)
            if change or not _STATES.isdisjoint(words):
                claims += self._sentence_claims(memory, sentence.strip(), bool(change))
        return claims

    def _sentence_claims(self, memory: Memory, sentence: str, tells_of_change: bool) -> list[Claim]:
        values: dict[str, list[tuple[re.Match[str], float | tuple[int | str | None, ...]]]] = {}
        undated = sentence
        digit = _DIGIT.search(sentence)
        may_hold_date = _MAY_NAME_DATE.search(sentence) or (digit and _MAY_NUMBER_DATE.search(sentence, digit.start()))
        for match in DATE.finditer(sentence) if may_hold_date else ():
            values.setdefault("date", []).append((match, _date_value(match[0])))
            undated = undated.replace(match[0], " " * len(match[0]))
        for match in FIGURE.finditer(undated, max(0, digit.start() - 1)) if digit else ():
            if unit := self._unit(match, memory):
                scale = _SCALES[match["scale"].lower()[:2]] if match["scale"] else 1
                values.setdefault(unit, []).append((match, float(match["number"].replace(",", "")) * scale))
        if len(values) > 1:
            values.pop("date", None)  # Beside a figure, a date says when the figure held.
        claims = []
        for unit, found in values.items():
            moved = len(found) == 2 and tells_of_change and " from " in sentence[: found[0][0].start()]
            if len(found) > 1 and not moved:
                continue
            match, value = found[-1]
            end = match.end() if unit == "date" or match["percent"] else max(match.end("number"), match.end("scale"))
            rest = f"{sentence[: found[0][0].start()]} , {sentence[end:]}"
            is_attributed = "ccording" in rest or not _REPORTING.isdisjoint(rest.split())
            said = _ATTRIBUTION.sub(",", rest) if is_attributed else rest
            subject = self._sample.stems_in(said, memory) - _INCIDENTAL
            if subject:
                shown = sentence[match.start() : end]
                is_change = (tells_of_change and bool(_CHANGE.search(sentence, 0, end))) or " instead" in sentence
                claims.append(Claim(memory, sentence, unit, value, shown, subject, rest, is_change))
        return claims

    def _unit(self, match: re.Match[str], memory: Memory) -> str | None:
        if match["currency"] or match["percent"]:
            return match["currency"] or "%"
        if _YEAR.fullmatch(match["number"]):
            return None
        if match["noun"] and (counted := stem_of(match["noun"])):
            return counted
        return "number" if match.string[: match.start()].endswith((" is ", " now ", " was ", " of ", " to ")) else None

    def _compare_claims(self, claims: list[Claim]) -> None:
        threads: dict[str, list[list[Claim]]] = {}
        for claim in claims:
            candidates = threads.setdefault(claim.unit, [])
            for thread in candidates:
                if not claim.subject.isdisjoint(thread[-1].subject) and _same_thing(thread[-1], claim):
                    thread.append(claim)
                    break
            else:
                candidates.append([claim])
        for candidates in threads.values():
            for thread in candidates:
                if len(thread) > 1:
                    self._judge(thread)

    def _judge(self, thread: list[Claim]) -> None:
        """Settle what a run of claims about one thing, oldest first, amounts to."""
        newest = thread[-1]
        differing = [claim for claim in thread if _differ(claim, newest) and claim.memory is not newest.memory]
        if not differing:
            return
        since = thread[thread.index(differing[-1]) + 1 :]
        announced = next((claim for claim in since if claim.is_change), None)
        if not announced and len({claim.value for claim in thread}) > 2:
            return  # A log of readings, not a disagreement.
        if announced or newest.unit in _SLOTS or _is_stale(differing[-1], newest):
            current = announced or newest
            for claim in differing:
                if claim.memory is not current.memory:
                    replacement = Replacement(claim.memory, current.memory, clip(current.sentence))
                    self.replaced.setdefault(claim.memory.memory_id, replacement)
        elif newest.unit != "date" or _could_clash(differing[-1], newest):
            self.conflicts.append(Conflict(differing[-1], newest))

    def _find_dropped(self, memories: list[Memory]) -> None:
        """Replacements that name what they end: "switched from X to Y", "no longer X"."""
        for position, new in enumerate(memories):
            text = new.text[:SCAN_LENGTH]
            hinted = "no longer" in text or "instead of" in text or (" from " in text and "ed " in text)
            if not (hinted or "replaced" in text) or _REQUEST.match(text) or not (match := _DROPPED.search(text)):
                continue
            dropped = self._sample.stems_in(match["old"], new)
            stems = self._sample.stems(new)
            for old in reversed(memories[:position] if dropped else ()):
                # A long memory says more than the one fact, so it is not replaced with it.
                if old.user_id != new.user_id or len(old.text) > QUOTE_LENGTH or _DROPPED.search(old.text):
                    continue
                said = self._sample.stems(old)
                if dropped <= said and len(said & stems) >= 0.5 * len(said) and old.created_at != new.created_at:
                    self.replaced.setdefault(old.memory_id, Replacement(old, new, clip(text, around=match.start())))
                    break

    def _find_restated(self, memories: list[Memory]) -> None:
        """Replacements that repeat the old sentence's opening: "the owner is Ana", then "the owner is now Raj"."""
        for position, new in enumerate(memories):
            match = _RESTATED.match(new.text) if " now " in new.text[:80] else None
            if match is None or (match["be"] and not self._sample.stems_in(match["subject"], new)):
                continue
            opening = f"{match['subject']} {match['be'] or match['verb']} "
            for old in reversed(memories[:position]):
                if old.user_id == new.user_id and old.text[: len(opening) + 4].replace(" now ", " ").startswith(
                    opening
                ):
                    if "resolves" not in new.analysis and _is_alike(old.text[len(opening) :], new.text[match.end() :]):
                        self.replaced.setdefault(old.memory_id, Replacement(old, new, clip(new.text)))
                    break

    def _find_successors(self, memories: list[Memory]) -> None:
        """A role that one name holds at a time: "my manager is Alice", then "my new manager is Bob"."""
        holders: dict[tuple[str, str], tuple[Memory, str]] = {}
        for new in memories:
            if len(new.text) < 100 and " is " in new.text and (match := _HOLDER.match(new.text)):
                role = f"{match['role']} "
                slot = new.user_id, role.replace(" new ", " ").replace(" current ", " ")
                old, name = holders.get(slot, (new, match["name"]))
                if name != match["name"] and (match["now"] or match["after"] or _SINGLE.search(role)):
                    self.replaced.setdefault(old.memory_id, Replacement(old, new, clip(new.text)))
                holders[slot] = new, match["name"]


def _is_alike(old_value: str, new_value: str) -> bool:
    """Whether two different values could fill one slot: both short, and both names or neither."""
    old_value = old_value.removeprefix("now ")
    is_short = max(len(old_value.split()), len(new_value.split())) <= 6
    return is_short and old_value != new_value and old_value[:1].isupper() == new_value[:1].isupper()


def has_amount(text: str) -> bool:
    """Whether it holds money, a percentage or a large number."""
    digit = _DIGIT.search(text)
    return digit is not None and _AMOUNT.search(text, max(0, digit.start() - 1)) is not None


@lru_cache(maxsize=2_000)
def _date_value(text: str) -> tuple[int | str | None, ...]:
    """Year, month, day and any other part (weekday, quarter), each None where the text leaves it out."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return (*map(int, text.split("-")), None)
    year, day, other = (re.search(part, text) for part in (r"\d{4}", r"\b\d{1,2}(?!\d)", rf"{_WEEKDAY}|Q\d"))
    month = next((number for number, name in enumerate(MONTHS, 1) if name in text), None)
    return year and int(year[0]), month, day and int(day[0]), other and other[0]


def _differ(first: Claim, second: Claim) -> bool:
    if isinstance(first.value, tuple) and isinstance(second.value, tuple):
        return any(a is not None and b is not None and a != b for a, b in zip(first.value, second.value, strict=True))
    return first.value != second.value


def _same_thing(older: Claim, newer: Claim) -> bool:
    # Periods and numbers say which thing is meant: revenue in Q1 is not revenue in Q2.
    return _same_subject(older, newer) and set(_QUALIFIER.findall(older.rest)) == set(_QUALIFIER.findall(newer.rest))


def _same_subject(older: Claim, newer: Claim) -> bool:
    if older.unit in _SLOTS:
        return older.subject == newer.subject
    if older.memory.user_id != newer.memory.user_id and not _is_common_ground(older.memory, newer.memory):
        return False
    if newer.is_change:
        shared = len(older.subject & newer.subject)
        return (
            shared > 0.6 * min(len(older.subject), len(newer.subject)) and overlap(older.subject, newer.subject) > 0.2
        )
    if is_report(older.memory) and is_report(newer.memory):
        return older.subject == newer.subject  # A report goes through its segments in nearly the same words.
    # Where each has a word that the other lacks, they may be about two things: "sales in Spain", "sales in France".
    nested = older.subject <= newer.subject or newer.subject <= older.subject
    return overlap(older.subject, newer.subject) >= (0.5 if nested else 0.75)


def _is_common_ground(first: Memory, second: Memory) -> bool:
    """Colleagues' notes and reports describe the same things; two people's chats, tickets or pitches do not."""
    return {first.content_type, second.content_type}.isdisjoint(("conversation", "pitch_deck", "support_ticket"))


def _could_clash(older: Claim, newer: Claim) -> bool:
    """Whether two dates can be for one event. "Monday" and "Friday" of different weeks are for two."""
    if re.fullmatch(_WEEKDAY, older.shown) or re.fullmatch(_WEEKDAY, newer.shown):
        apart = in_time_order(newer.memory)[0] - in_time_order(older.memory)[0]
        return older.subject == newer.subject and apart.days < 6
    return not _PAST.search(newer.sentence) or older.subject == newer.subject


def _is_stale(older: Claim, newer: Claim) -> bool:
    first, last = older.memory.created_at, newer.memory.created_at
    return bool(
        first and last and (last - first).days > DAYS_UNTIL_A_FIGURE_IS_STALE and not _PAST.search(newer.sentence)
    )
