"""Names what a clause worries about, from the phrases beside the words that raised the signal."""

import re
from typing import NamedTuple

from memsync_pipeline.synthesis.phrases import stem_of
from memsync_pipeline.synthesis.risks.worries import Mention
from memsync_pipeline.synthesis.themes.titles import mid_sentence

MAX_BOOST = 3.2
"""The most by which its place in the clause and its recurrence can multiply a phrase's score."""

# What a cue is called as a noun, where the thing in trouble follows it ("struggles with X") or precedes it ("X fell").
_OBJECT_FOLLOWS = (
    (r"struggl\w* with", "struggle with {}"),
    (r"(?:worr\w+|concern\w*|anxious|nervous) (?:about|over)", "worry about {}"),
    (r"(?:stress\w*|overwhelmed) (?:about|by|over|due to|with)", "stress over {}"),
    (r"(?:depend\w*|rel(?:y|ies|iant)) (?:up)?on", "dependence on {}"),
    (r"(?:declines?|decreases?|drops?|falls?|reductions?) in", "decline in {}"),
    (r"(?:lost|losing|loss of)", "loss of {}"),
    (r"(?:problems?|issues?|trouble) with", "trouble with {}"),
    (r"(?:lack|shortage|running out|ran out|short) of", "lack of {}"),
    (r"(?:injured|hurt|twisted|sprained)", "{} injury"),
    (r"(?:blocked|waiting) (?:on|by|for)", "wait for {}"),
    (r"allergic to", "allergy to {}"),
)
_MAY_FOLLOW = re.compile(
    "strug|worr|concern|anxi|nerv|stress|overw|depend|rel[yi]|decl|decr|drop|fall|reduc|los|prob|issue|troub|lack|short"
    "|out of|injur|hurt|twist|sprain|block|wait|allerg"
)
"""A piece of each cue above, which spares most phrases the slow search."""
_SUBJECT_PRECEDES = (
    (r"passed away|died", "loss of {}"),
    (r"declined|decreased|fell|dropped|shrank|(?:was|were) down", "decline in {}"),
    (r"delayed|slip(?:ped|s|ping)?|postponed|pushed back|behind schedule|overdue", "delay to {}"),
    (r"fail(?:ed|s|ing)|crash(?:ed|es|ing)|broke down", "{} failure"),
)
_SMALL_WORDS = (
    r"(?: (?:the|an?|my|his|her|our|their|its|is|are|was|were|has|have|been|got|may|might|could|keeps?|\w+ly)\b)* "
)
_AUXILIARY = re.compile(r" (?:is|are|was|were|has|have|may|might|could|will|won't|remains?|keeps?)\b")
_LEADING_WORDS = re.compile(r"(?<!\S)(?:[\w'’-]+ ){1,2}$")
_TRAILING_WORDS = re.compile(r"(?: (?!(?:and|but|or|which|that|because|so)\b)[\w'’%$-]+(?:\.\d+\w*)?){1,4}")
_NEGATIONS = ("no", "not", "never", "cannot", "can't", "won't", "didn't", "doesn't", "isn't")
_ARTICLE = re.compile(r"\b(?:[Tt]he|an?) $")
_STRAIN = re.compile("stress|overwhelm|burn(?:ed|t)? ?out", re.IGNORECASE)
_FOLLOWS = re.compile(rf"\b(?:{'|'.join(f'({cue})' for cue, _ in _OBJECT_FOLLOWS)}){_SMALL_WORDS}$", re.IGNORECASE)
_PRECEDES = re.compile(
    rf"(?: (?:in|of|for|from) \w+)?{_SMALL_WORDS}(?:{'|'.join(f'({cue})' for cue, _ in _SUBJECT_PRECEDES)})\b"
)


class Subject(NamedTuple):
    key: str
    text: str
    trouble: str | None
    """A name that says what is wrong ("health scare", "delay to launch"), where the clause gives one."""
    is_sure: bool
    """False for a guess: a phrase far from the cue that no like mention repeats."""


def subject_of(mention: Mention, recurring: frozenset[str] = frozenset()) -> Subject | None:
    """The phrase that best names what the cue is said of. Stems in `recurring` are shared with like mentions."""
    memory = mention.memory
    text = memory.text
    cue_start, cue_end = mention.cue
    best, best_score = None, 0.3
    for key, phrase in mention.passage.phrases().items():
        score = phrase.weight * phrase.bonus
        if score * MAX_BOOST <= best_score:
            continue
        start = text.find(phrase.text, mention.span[0])
        end = start + len(phrase.text)
        distance = max(0, start - cue_end, cue_start - end)
        name, trouble = mid_sentence(phrase, memory), None
        if (
            distance < 25
            and not (phrase.weight < 0.7 and text.startswith(" of ", end))
            and (template := _template(text, start, end, memory.risk_kind))
        ):
            article = _ARTICLE.search(text, max(0, start - 5), start) if template.endswith("{}") else None
            trouble, score = (
                template.format(f"{article[0].lower()}{name}" if article else name).replace("loss of job", "job loss"),
                score * 2,
            )
        elif start < cue_end <= end and (" " in key or (start <= cue_start and phrase.weight > 0.9)):
            trouble, score = name, score * (1.6 if " " in key else 0.9)
        elif start - mention.span[0] < 20 and end <= cue_end and _AUXILIARY.match(text, end):
            distance, score = 0, score * 1.7  # The clause's own subject: "the sync window may be ...".
        recurs = recurring.issuperset(key.split())
        score *= (1.6 if recurs else 1.0) / (1 + distance / 50)
        if score > best_score:
            is_sure = bool(trouble) or recurs or distance < (30 if " " in key else 12)
            best, best_score = Subject(key, name, trouble, is_sure), score
    if not (best and best.is_sure) and _STRAIN.match(text, cue_start):
        return Subject("stress", "stress", "stress", True)
    return best


def words_around_cue(mention: Mention) -> str:
    """The trouble in the writer's own few words, for a title where no phrase can be trusted to name it."""
    text, (start, end) = mention.memory.text, mention.cue
    before = _LEADING_WORDS.search(text[max(mention.span[0], start - 40) : start])
    after = _TRAILING_WORDS.match(text, end, mention.span[1])
    words = f"{before[0] if before else ''}{text[start:end]}{after[0] if after else ''}".split()
    while len(words) > 1 and not stem_of(words[-1]) and words[-1] not in text[start:end].split():
        words.pop()
    while len(words) > 1 and not stem_of(words[0]) and words[0] not in (*_NEGATIONS, *text[start:end].split()):
        words.pop(0)
    return " ".join(words)


def _template(text: str, start: int, end: int, kind: str | None) -> str | None:
    opening = max(0, start - 40)
    if _MAY_FOLLOW.search(text[opening:start].casefold()) and (before := _FOLLOWS.search(text, opening, start)):
        return _OBJECT_FOLLOWS[(before.lastindex or 0) - 1][1]
    if not text.endswith((" in ", " of ", " for ", " from "), 0, start) and (after := _PRECEDES.match(text, end)):
        template = _SUBJECT_PRECEDES[(after.lastindex or 0) - 1][1]
        # Sales that drop decline; a connection that drops does not.
        return None if template == "decline in {}" and kind not in ("money", "business") else template
    return None
