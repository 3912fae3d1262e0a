"""Recognise sentences that carry no information: greetings, thanks, call logistics, legal notices and chit-chat."""

from memsync_pipeline.enrich.signals.sentences import Sentence
from memsync_pipeline.enrich.signals.words import FUNCTION_WORDS

_EMPTY_LISTS = frozenset(["ceremony", "logistics", "speaking", "courtesy", "filler"])
"""Outside an earnings call, a sentence with none of these lists says something."""
_SUBSTANCE = ("grave", "trouble", "weight", "measure")
_NEWS = frozenset(["grave", "trouble", "weight", "move", "plan", "hype", "superlative"])
# "Please call the bank today" has logistics words too, but none of these.
_MEETING_WORDS = frozenset(
    ["slide", "slides", "queue", "operator", "remarks", "gentlemen", "officer", "questions", "question", "appendix"]
)


def is_boilerplate(sentence: Sentence, content_type: str) -> bool:
    marks = sentence.marks
    if content_type != "quarterly_report" and _EMPTY_LISTS.isdisjoint(marks):
        return False
    if "ceremony" in marks:
        # "As the press release says, sales fell 9%" reports something.
        reports = "figure" in marks and "measure" in marks and "reporting" in marks
        return not reports and (sentence.count("ceremony") > 1 or not ("grave" in marks or "weight" in marks))
    if _is_logistics(sentence, content_type):
        return True
    if "courtesy" not in marks and "filler" not in marks:
        return False
    empty = {at for tag in ("courtesy", "filler") for mark in sentence.all(tag) for at in range(mark.start, mark.end)}
    content = sum(at not in empty and word not in FUNCTION_WORDS for at, word in enumerate(sentence.words))
    if "courtesy" not in marks or any(tag in marks for tag in _SUBSTANCE):
        return content == 0
    # A greeting has room for a name or two.
    return content <= 1 + sentence.count("courtesy") and not ("figure" in marks or (content and "when" in marks))


def _is_logistics(sentence: Sentence, content_type: str) -> bool:
    if not _NEWS.isdisjoint(sentence.marks):
        return False
    announces = "speaking" in sentence.marks and any(
        sentence.after("speaking", mark, 2) for mark in sentence.all("will")
    )
    cues = sentence.count("logistics") + announces + ("courtesy" in sentence.marks)
    of_the_meeting = announces or not _MEETING_WORDS.isdisjoint(sentence.words)
    if content_type != "quarterly_report":
        return of_the_meeting and cues >= 2 and len(sentence.words) <= 9 * cues
    # On an earnings call, what speaks to the listeners and reports nothing is about the call.
    if "praise" in sentence.marks or len(sentence.words) > 8 + 8 * cues:
        return False
    if "measure" in sentence.marks:
        # The subject of a slide or of the next speaker may be named, as long as nothing is said of it.
        figures = [mark for mark in sentence.all("figure") if not sentence.before("logistics", mark, 1)]
        return of_the_meeting and cues >= 2 and not (figures or "reporting" in sentence.marks or sentence.is_question)
    addresses = "courtesy" in sentence.marks or "please" in sentence.words
    return of_the_meeting or addresses or (cues >= 2 and "figure" not in sentence.marks)
