"""Keep only what a model's sources bear out: the ids that it cites, and its quotations and figures."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from memsync_pipeline.model.unicode import normalize
from memsync_pipeline.synthesis.llm.answers import Answer, Claim
from memsync_pipeline.synthesis.llm.prompts import PromptMemory

_MAX_SUMMARY_CHARACTERS = 2000

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_SPELLED = {word: value for value, word in enumerate(f"{_ONES} seventeen eighteen nineteen".split())}
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90}
_SCALES = {
    "hundred": 2,
    "k": 3,
    "thousand": 3,
    "m": 6,
    "mm": 6,
    "million": 6,
    "b": 9,
    "bn": 9,
    "billion": 9,
    "trillion": 12,
}
_IN_WORDS = f"(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SPELLED)}))?|{'|'.join(_SPELLED)}"
_FIGURE = re.compile(
    rf"(?:(?P<digits>\d+(?:[.,]\d+)*)|\b(?P<words>{_IN_WORDS})\b)"
    rf"(?: ?(?P<unit>%|(?:per ?cent|{'|'.join(_SCALES)})\b))?"
)
_RANGE_JOINS = ("-", "–", " to ", " - ", " and ", " or ")
_QUOTATION = re.compile(r'"([^"]+)"|“([^”]+)”|„([^“”]+)[“”]|«([^»]+)»|「([^」]+)」|(?<!\w)[\'‘](\w[^\'‘’]+)[\'’](?!\w)')
_NAMES_A_DATE = re.compile(
    r"\b(?:19|20)\d\d(?!\d)|月|\b(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)


class _Figure(NamedTuple):
    value: Decimal
    is_percent: bool


def ground(answer: Answer, sources: Mapping[int, PromptMemory]) -> Answer:
    """The answer without its unsupported insights. An unsupported summary is emptied, and counted like one."""
    claims = [claim for claim in answer.claims if _holds(claim, sources)]
    summary = answer.summary
    if len(summary) > _MAX_SUMMARY_CHARACTERS or not _is_supported(summary, list(sources.values())):
        summary = ""
    dropped = answer.dropped + len(answer.claims) - len(claims) + (summary != answer.summary)
    return Answer(summary=summary, claims=claims, dropped=dropped)


def find_quote(quote: str, text: str) -> str | None:
    """The quotation as `text` spells it. Case, spacing and punctuation may differ, and "…" may skip words."""
    matches, position = [], 0
    for part in re.split(r"…|\.{3}", normalize(quote)):
        if words := re.findall(r"\w+", part):
            # A spaced script must match whole words, or "able" would be found in "unable".
            opening = r"(?<![a-zA-Z0-9])" if words[0][0].isascii() else ""
            closing = r"(?![a-zA-Z0-9])" if words[-1][-1].isascii() else ""
            pattern = re.compile(opening + r"\W+".join(map(re.escape, words)) + closing + "%?", re.IGNORECASE)
            if not (match := pattern.search(normalize(text), position)):
                return None
            matches.append(match[0])
            position = match.end()
    return " … ".join(matches) or None


def _holds(claim: Claim, sources: Mapping[int, PromptMemory]) -> bool:
    if not all(memory_id in sources for memory_id in claim.memory_ids):
        return False
    cited = [sources[memory_id] for memory_id in claim.memory_ids]
    if claim.quote and not _is_quoted(claim.quote, cited):
        return False
    return _is_supported(claim.title, cited) and _is_supported(claim.text, cited)


def _is_supported(statement: str, cited: Sequence[PromptMemory]) -> bool:
    quotations = ("".join(groups) for groups in _QUOTATION.findall(statement))
    if not all(_is_quoted(quotation, cited) for quotation in quotations):
        return False
    known = {figure for text in _texts(cited) for figure in _figures(text, every_reading=True)}
    for source in cited:
        counts = (source.events.get("updated"), source.events.get("repeated"), source.recalls.get("times"))
        known.update(_Figure(Decimal(count), False) for count in counts if count)
        # A day of the month must not vouch for "12 customers".
        if _NAMES_A_DATE.search(statement.lower()):
            for day in filter(None, (source.fact.get("date"), source.recalls.get("last"))):
                known.update(_Figure(Decimal(part), False) for part in day.split("-"))
    return known.issuperset(_figures(statement, every_reading=False))


def _is_quoted(quotation: str, cited: Iterable[PromptMemory]) -> bool:
    return any(find_quote(quotation, text) for text in _texts(cited))


def _texts(cited: Iterable[PromptMemory]) -> Iterator[str]:
    for source in cited:
        yield source.fact.get("text", "")
        for key in ("key_points", "entities", "tags"):
            yield from source.fact.get(key, ())


def _figures(text: str, *, every_reading: bool) -> Iterator[_Figure]:
    """A source is read generously (`every_reading`), so that "three" bears out "3" and "$5m" bears out "5 million"."""
    text = normalize(text, "NFKC").lower()
    matches = list(_FIGURE.finditer(text))
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        unit = match["unit"]
        if not unit and following and text[match.end() : following.start()].rstrip("$€£") in _RANGE_JOINS:
            shared_unit = following["unit"]  # "10-15%"
        else:
            shared_unit = None
        if match["words"] and not unit and not every_reading:
            continue  # "one of the two" is prose, not a figure
        value = _value(match)
        for reading in {unit, shared_unit, None} if every_reading else {unit}:
            scale = _SCALES.get(reading or "", 0)
            yield _Figure(value.scaleb(scale), bool(reading) and not scale)


def _value(match: re.Match[str]) -> Decimal:
    if match["words"]:
        return Decimal(sum((_SPELLED | _TENS)[word] for word in re.split("[ -]", match["words"])))
    # Either mark groups thousands in some language, so a mark before exactly three digits is read as that.
    digits = re.sub(r"(?<!^0)[.,](?=\d{3}(?!\d))", "", match["digits"])
    whole, _, fraction = digits.replace(",", ".").partition(".")
    return Decimal(f"{whole}.{fraction.replace('.', '0')}")
