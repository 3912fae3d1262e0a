"""Tell the owner's present trouble from a friend's, a questioner's, a market's, or one long past."""

import re

from memsync_pipeline.enrich.signals.sentences import FIRST_PERSON, Mark, Sentence

# "Noor heard that Tomas has", "Noor asked about Tomas's": the trouble that follows belongs to the second name.
_ANOTHER_NAME = re.compile(r"\s*([A-Z][a-z]+) .*\b(?:that (?!\1)[A-Z][a-z]+|(?!\1)[A-Z][a-z]+['’]s) (?:\w+ ){0,2}$")
_OWN_IN_A_PITCH = frozenset(["risk", "risks", "runway", "churn", "lawsuit", "delayed", "pending"])
_GOOD_NEWS = frozenset(["hype", "superlative", "praise"])
_BEFORE_AN_OBJECT = frozenset(["with", "to", "told", "from", "by"])


def ownership(sentence: Sentence, cue: Mark, content_type: str) -> float:
    """From 0 to 1: how likely the trouble is the owner's, and of the present."""
    if sentence.is_question:
        return 0.8 if "my" in sentence.words and "asking" not in sentence.marks else 0.4
    if is_someone_elses(sentence, cue):
        return 0.45
    marks = sentence.marks
    share = 1.0
    if "long_ago" in marks and "still" not in marks:
        share *= 0.55
    if not sentence.first_person and ("you" in sentence.words or "your" in sentence.words):
        share *= 0.7
    if (
        content_type == "pitch_deck"
        and "admission" not in marks
        and _OWN_IN_A_PITCH.isdisjoint(sentence.words)
        and not (cue.label == "dependency" and "we" in sentence.words[max(cue.start - 1, 0) : cue.start + 1])
    ):
        # A pitch names trouble in order to sell the cure.
        share *= 0.8 if sentence.first_person else 0.55
    if "others" in marks and any(mark.end <= cue.start for mark in sentence.labelled("others", "family")):
        share *= 0.9
    if _GOOD_NEWS.isdisjoint(marks):
        return share
    # Trouble mentioned in passing, amid good news.
    good_news = sentence.count("hype") + sentence.count("superlative") + sentence.count("praise") / 2
    return share * (1 - 0.06 * min(good_news, 4))


def _is_at_one_remove(sentence: Sentence, person: Mark, cue: Mark) -> bool:
    """A household's trouble is the owner's. That of a sister's husband, or a manager's illness, is not."""
    between = sentence.words[person.end : cue.end]
    if not 0 <= cue.start - person.end < 6 or not FIRST_PERSON.isdisjoint(between) or "user" in between:
        return False
    if not _BEFORE_AN_OBJECT.isdisjoint(sentence.words[max(person.start - 2, 0) : person.start]):
        return False
    if between[0] == "'s" and any(kin.start == person.end + 1 for kin in sentence.labelled("others", "family")):
        return True
    is_subject = between[0] in ("has", "had", "is", "was", "got", "broke")
    return person.label == "associate" and is_subject and cue.label in ("health", "personal")


def is_someone_elses(sentence: Sentence, cue: Mark) -> bool:
    for other in sentence.marks.get("others", ()):
        if other.label in ("sympathy", "market", "topic") and other.start < cue.end:
            return True
        if other.label == "stranger" and 0 <= cue.start - other.end < 6:
            is_subject = _BEFORE_AN_OBJECT.isdisjoint(sentence.words[max(other.start - 2, 0) : other.start])
            # In "a friend of my mother", "my" only says whose friend.
            after = other.end + 2 * (sentence.words[other.end : other.end + 1] == ["of"])
            if is_subject and FIRST_PERSON.isdisjoint(sentence.words[after : cue.end]):
                return True
        if other.label in ("family", "associate") and _is_at_one_remove(sentence, other, cue):
            return True
    if sentence.first_person or cue.label not in ("health", "work", "personal"):
        return False
    return bool(_ANOTHER_NAME.match(sentence.text_before(cue)))
