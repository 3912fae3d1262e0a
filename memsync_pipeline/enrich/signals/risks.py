"""Find the owner's own open risk in a sentence, or the news that one has ended."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, cast

from memsync_pipeline.enrich.signals.analysis import Resolution, Risk, RiskKind
from memsync_pipeline.enrich.signals.ownership import is_someone_elses, ownership
from memsync_pipeline.enrich.signals.patterns import PATTERN_LISTS, find_patterns, is_a_subject, slowdown
from memsync_pipeline.enrich.signals.sentences import Mark, Sentence
from memsync_pipeline.enrich.signals.wording import Features, Wording, sureness

MIN_STRENGTH = 0.5

_MIN_OWNERSHIP = 0.5
_TRUST_IN_RULES = 0.5
"""Log-odds added to what the rules find: the model's examples dwell on the rules' mistakes, so it underrates them."""
_GRADES = {"grave": 0.78, "trouble": 0.62, "worry": 0.52, "hint": 0.36, "plain": 0.62}
_WORTH_READING = frozenset([*_GRADES, "move", "needed", "over", "missing", "relief", "admission", *PATTERN_LISTS])
_ENDING_LISTS = frozenset(["ended", "relief", "over"])
_STANDING_LISTS = frozenset(["averting", "concession", "comfort", "hype", "praise", "slight", "condition"])
_PEOPLE = frozenset(["i", "we", "he", "she", "user"])
_BACKDROP = frozenset(["during", "through", "in", "on", "from", "amid", "when", "after", "with"])
_USUAL_KIND: dict[str, RiskKind] = {
    "quarterly_report": "business",
    "pitch_deck": "business",
    "support_ticket": "outage",
    "technical": "outage",
    "meeting_notes": "work",
    "decision": "work",
}


class _Cue(NamedTuple):
    weight: float
    mark: Mark
    """Its label is the kind of risk, or 'any'."""


class RuleReading(NamedTuple):
    """What the rules make of a sentence, before the model weighs it."""

    strength: float
    cues: list[Mark]
    """The open ones, strongest first."""
    ended: list[Mark]
    features: Features
    is_plain: bool
    """The wording leaves no doubt, so the model is not asked to confirm it."""


def read_risk(sentence: Sentence, content_type: str, wording: Wording) -> tuple[Risk | None, Resolution | None]:
    unlisted = wording.names_trouble and content_type != "quarterly_report"
    if not unlisted and _WORTH_READING.isdisjoint(sentence.marks):
        return None, None
    rules = apply_risk_rules(sentence, content_type, wording)
    resolution = _resolution(sentence, rules.ended)
    if not (rules.cues or rules.features["open word"]):
        return None, resolution
    margin = _margin(content_type, wording, rules)
    if rules.is_plain:
        margin = max(margin, 0)
    cue = _naming_cue(sentence, content_type, wording, rules) if margin >= 0 else None
    if cue is None:
        return None, resolution
    span, cue_span = sentence.locate(cue)
    kind = _kind(sentence, rules.cues or [cue], content_type) or _USUAL_KIND.get(content_type, "general")
    # The model knows how likely a risk is, and the rules how grave.
    gravity = max(rules.strength - MIN_STRENGTH, 0)
    strength = MIN_STRENGTH + 0.3 * sureness(margin) + 0.4 * gravity
    return {"span": span, "cue": cue_span, "kind": kind, "strength": round(strength, 3)}, resolution


def _margin(content_type: str, wording: Wording, rules: RuleReading) -> float:
    margin = wording.margin("risk", rules.features)
    if content_type == "quarterly_report":
        # Here a risk lies in what moved which way, which only the rules can see. The model settles the close calls.
        return 10 * (rules.strength - MIN_STRENGTH) + 0.4 * margin
    return margin + _TRUST_IN_RULES * rules.features["rules agree"]


def apply_risk_rules(sentence: Sentence, content_type: str, wording: Wording) -> RuleReading:
    cues, ended = ([], []) if _WORTH_READING.isdisjoint(sentence.marks) else _find_cues(sentence, content_type)
    plain = list(sentence.marks.get("plain", ()))
    has_patterns = content_type != "quarterly_report" and not PATTERN_LISTS.isdisjoint(sentence.marks)
    for mark in find_patterns(sentence) if has_patterns else ():
        if _has_ended(sentence, mark) or _is_denied(sentence, mark):
            ended.append(mark)
        else:
            plain.append(mark)
            # One trouble counts once, however many rules find it.
            cues = [cue for cue in cues if cue.weight > _GRADES["plain"] or not _overlap(cue.mark, mark)]
            if not any(_overlap(cue.mark, mark) for cue in cues):
                cues.append(_Cue(_GRADES["plain"], mark))
    strength = 0.0
    if cues:
        cues = sorted([_Cue(cue.weight * _standing(sentence, cue.mark), cue.mark) for cue in cues], reverse=True)
        strength = _strength(sentence, cues, content_type)
    open_word = 0.0
    if wording.names_trouble:
        word = wording.telling_word("risk")
        if _is_open(sentence, word):
            standing = _standing(sentence, word) * ownership(sentence, word, content_type)
            open_word = standing * wording.features["worst word"]
    features = {
        "rule strength": strength,
        "rules agree": float(strength >= MIN_STRENGTH),
        "open word": open_word,
    }
    is_plain = strength >= MIN_STRENGTH and any(cue.mark in plain for cue in cues)
    return RuleReading(strength, [cue.mark for cue in cues], ended, features, is_plain)


def _overlap(one: Mark, other: Mark) -> bool:
    return one.start < other.end and other.start < one.end


def _naming_cue(sentence: Sentence, content_type: str, wording: Wording, rules: RuleReading) -> Mark | None:
    """The words that name the trouble. The model is blind to word order, so here the rules may overrule it."""
    if rules.strength >= MIN_STRENGTH:
        return rules.cues[0]
    word = wording.telling_word("risk")
    if rules.ended or not _is_open(sentence, word):
        return None
    cue = word if rules.features["open word"] else rules.cues[0]
    return cue if ownership(sentence, cue, content_type) >= _MIN_OWNERSHIP else None


def _is_open(sentence: Sentence, word: Mark) -> bool:
    idioms = sentence.marks.get("idiom")
    in_idiom = idioms and any(idiom.start <= word.start < idiom.end for idiom in idioms)
    harmless = in_idiom or is_a_subject(sentence, word) or _is_shrinking(sentence, word)
    return not (harmless or _has_ended(sentence, word) or _is_denied(sentence, word))


def _is_shrinking(sentence: Sentence, cue: Mark) -> bool:
    """Less of a trouble is good news: "crashes fell by 80%"."""
    move = sentence.after("move", cue, 1)
    if move is None or move.label != "down":
        return False
    return sentence.words[cue.end - 1].endswith(("crashes", "outages", "failures", "timeouts", "delays", "errors"))


def _find_cues(sentence: Sentence, content_type: str) -> tuple[list[_Cue], list[Mark]]:
    """The listed troubles that are open, and those that are over or denied."""
    marks = sentence.marks
    open_cues = list(_bad_movements(sentence, content_type)) if "move" in marks else []
    if "missing" in marks or "negation" in marks:
        open_cues += _missing_outcomes(sentence)
    if content_type == "pitch_deck":
        open_cues += [_Cue(0.54, mark) for mark in sentence.all("admission")]
    ended = [mark for mark in marks["relief"] if _has_happened(sentence, mark)] if "relief" in marks else []
    for grade, weight in _GRADES.items():
        for mark in marks.get(grade, ()):
            if mark.label in ("health", "personal") and not _is_about_a_person(sentence, content_type):
                continue
            if is_a_subject(sentence, mark) or _is_shrinking(sentence, mark):
                continue
            if _has_ended(sentence, mark):
                ended.append(mark)
            elif _is_denied(sentence, mark):
                if grade in ("grave", "trouble") or sentence.words[mark.start] in ("risk", "concern", "problem"):
                    ended.append(mark)
            else:
                open_cues.append(_Cue(_weight(sentence, mark, weight, content_type), mark))
    return open_cues, ended


def _weight(sentence: Sentence, cue: Mark, usual: float, content_type: str) -> float:
    if content_type != "quarterly_report":
        return usual
    # In a financial report an outage or a dispute is routine, while whatever is blamed for a result has done harm.
    if cue.label in ("outage", "security", "legal", "work"):
        return 0.75 * usual
    return max(usual, _GRADES["worry"]) if cue.label == "business" and sentence.before("cause", cue, 3) else usual


def _is_about_a_person(sentence: Sentence, content_type: str) -> bool:
    """To a drug maker or an insurer, illness and accidents are the trade, not a trouble."""
    if content_type in ("pitch_deck", "quarterly_report", "technical"):
        return False
    return "my" in sentence.words or not ("offering" in sentence.marks or "patients" in sentence.words)


def _strength(sentence: Sentence, cues: list[_Cue], content_type: str) -> float:
    best = cues[0]
    # Each further cue closes part of the gap to certainty.
    doubt = 1 - best.weight
    for cue in cues[1:4]:
        doubt *= 1 - 0.62 * cue.weight
    if sentence.near("intense", best.mark, 3):
        doubt *= 0.76
    if "still" in sentence.marks:
        doubt *= 0.92
    if sentence.first_person:
        doubt *= 0.94
    return (1 - doubt) * ownership(sentence, best.mark, content_type)


def _resolution(sentence: Sentence, ended: list[Mark]) -> Resolution | None:
    if not ended or sentence.is_question or is_someone_elses(sentence, ended[0]):
        return None
    return {"span": sentence.locate(ended[0])[0], "kind": _kind(sentence, ended)}


def _bad_movements(sentence: Sentence, content_type: str) -> Iterator[_Cue]:
    """Less of a good thing or more of a bad one: "sales fell", "higher costs"."""
    after_good_news = False
    for move in sentence.all("move"):
        if sentence.negated(move, 3):
            continue
        if move.label == "down" and content_type != "quarterly_report" and _got_faster(sentence, move):
            continue
        measure = _measure_of(sentence, move)
        sized = sentence.after("figure", move, 4) is not None
        if measure is None:
            # Only in a financial report is an unnamed thing that falls likely to be a good one.
            if move.label == "down" and content_type == "quarterly_report" and (sized or _is_a_fall(sentence, move)):
                yield _Cue(0.4 if after_good_news else 0.51, move._replace(label="any"))
        elif (move.label == "down") != (measure.label == "good"):
            after_good_news = True
        else:
            # In "costs fell on lower volume", the bad movement only explains the good one.
            weight = (0.7 + 0.08 * sized if move.label == "down" else 0.5) * (0.7 if after_good_news else 1)
            start, end = min(move.start, measure.start), max(move.end, measure.end)
            yield _Cue(weight, Mark(start, end, "any") if end - start <= 5 else move._replace(label="any"))


def _got_faster(sentence: Sentence, move: Mark) -> bool:
    timed = sentence.before("timed", move, 4)
    is_a_time = timed is not None and sentence.words[timed.end - 1] in ("time", "times", "latency", "query")
    return is_a_time or ("timed" in sentence.marks and slowdown(sentence) < 1)


def _is_a_fall(sentence: Sentence, move: Mark) -> bool:
    """With nothing named that moves, "lower" and "reduced" are as often good news as bad."""
    word = sentence.words[move.start]
    if word == "down":
        return not {"is", "are", "was", "were", "be", "been", "'re", "'s"}.isdisjoint(
            sentence.words[max(move.start - 3, 0) : move.start]
        )
    return not word.startswith(("low", "reduc", "cut", "fall", "drop"))


def _measure_of(sentence: Sentence, move: Mark) -> Mark | None:
    following = sentence.after("measure", move, 6 if sentence.words[move.end : move.end + 1] == ["in"] else 3)
    between = sentence.words[move.end : following.start] if following else []
    if following and {"#", "to", "by", "from", "due", "as", "on", "with", "and", "for"}.isdisjoint(between):
        # In "sales costs", the last noun is the thing that moves.
        return sentence.after("measure", following, 1) or following
    reach = 12 if move.label == "down" else 4
    return next((mark for mark in reversed(sentence.all("measure")) if 0 <= move.start - mark.end < reach), None)


def _missing_outcomes(sentence: Sentence) -> Iterator[_Cue]:
    """A good outcome that fails to come: "missed the target", "cannot afford", "still not fixed"."""
    for miss in sentence.all("missing"):
        if (aim := sentence.after("aim", miss, 4)) and not sentence.negated(miss):
            yield _Cue(0.76, Mark(miss.start, aim.end, "any"))
    if "negation" in sentence.marks:
        for mark in (*sentence.all("needed"), *sentence.all("over")):
            if (negation := sentence.before("negation", mark, 2)) and not _is_a_habit(sentence, mark):
                contracted = negation.start > 0 and sentence.words[negation.start] == "'t"
                yield _Cue(0.56, Mark(negation.start - contracted, mark.end, "any"))


def _is_a_habit(sentence: Sentence, verb: Mark) -> bool:
    """A person who "doesn't work on Fridays" is not out of order."""
    if verb.start < 3 or sentence.words[verb.start] not in ("work", "pay", "walk"):
        return False
    subject, auxiliary = sentence.words[verb.start - 3 : verb.start - 1]
    return subject in _PEOPLE and auxiliary in ("do", "does", "don", "doesn")


def _has_happened(sentence: Sentence, mark: Mark) -> bool:
    return not (
        sentence.negated(mark)
        or any(sentence.before(tag, mark, 6) for tag in ("will", "plan", "condition", "hedge"))
        or not {"be", "get", "being", "partly", "partially"}.isdisjoint(
            sentence.words[max(mark.start - 2, 0) : mark.start]
        )
    )


def _has_ended(sentence: Sentence, cue: Mark) -> bool:
    if sentence.words[cue.end :] in (["have", "stopped"], ["has", "stopped"]):
        return True
    if _ENDING_LISTS.isdisjoint(sentence.marks):
        return False
    # A release note: "Fixed a crash, where the job failed and hung".
    if any(mark.start == 0 for mark in sentence.all("ended")) and "turn" not in sentence.marks:
        return True
    # "The biopsy came back clear."
    if (relief := sentence.after("relief", cue, 1)) and _has_happened(sentence, relief):
        return True
    ending = sentence.before("ended", cue, 12)
    # In "fixed the form and the site is down", the fix does not reach past "and".
    if ending is None or "and" in sentence.words[ending.end : cue.start]:
        ending = next((mark for mark in sentence.all("over") if 0 <= mark.start - cue.end < 12), None)
    if ending is None or not _has_happened(sentence, ending):
        return False
    # "It was fixed, but it is back again."
    return not any(
        mark.start > ending.start and sentence.words[mark.start] == "again" for mark in sentence.all("still")
    )


def _is_denied(sentence: Sentence, cue: Mark) -> bool:
    negation = sentence.before("negation", cue, 5)
    if negation is None:
        return sentence.words[cue.end : cue.end + 2] in (["is", "low"], ["is", "unlikely"], ["is", "minimal"])
    # In "cannot fix the outage" and "not sleeping due to stress", the negation belongs to the verb.
    spent = any(
        negation.end <= mark.start < cue.start
        for tag in ("needed", "over", "averting", "ended")
        for mark in sentence.all(tag)
    )
    return not spent and {"and", "due", "stop", "shake"}.isdisjoint(sentence.words[negation.end : cue.start])


def _standing(sentence: Sentence, cue: Mark) -> float:
    """How far the words around a cue let it stand as a live threat."""
    standing = 1.0
    if _STANDING_LISTS.isdisjoint(sentence.marks):
        return standing
    averting = sentence.before("averting", cue, 4)
    if averting and not sentence.negated(averting):
        standing *= 0.5
    if sentence.before("concession", cue, 7):
        standing *= 0.65
    is_backdrop = not _BACKDROP.isdisjoint(sentence.words[max(cue.start - 3, 0) : cue.start])
    if "comfort" in sentence.marks:
        standing *= 0.6 if is_backdrop else 0.85
    elif is_backdrop and ("hype" in sentence.marks or "praise" in sentence.marks):
        standing *= 0.75
    if sentence.near("slight", cue, 2):
        standing *= 0.88
    if sentence.before("condition", cue, 6):
        standing *= 0.85
    return standing


def _kind(sentence: Sentence, cues: list[Mark], content_type: str = "") -> RiskKind | None:
    kind = cues[0].label
    if kind == "any":
        votes = Counter(mark.label for mark in (*cues, *sentence.all("domain")) if mark.label != "any")
        if content_type == "quarterly_report":
            votes = Counter({kind: votes[kind] for kind in ("business", "money", "legal", "dependency") if votes[kind]})
        if not votes:
            return None
        kind = votes.most_common(1)[0][0]
    return cast(RiskKind, kind)
