"""Tell forecasts, praise and hedges from plain statements, and say what is doubtful about each."""

from typing import NamedTuple

from memsync_pipeline.enrich.signals.analysis import Doubt, DoubtReason, Statement
from memsync_pipeline.enrich.signals.sentences import Mark, Sentence
from memsync_pipeline.enrich.signals.wording import Features, Wording, sureness

_SELLING_TYPES = ("pitch_deck", "quarterly_report")
_PRAISE_LISTS = frozenset(["superlative", "hype", "praise", "faint_praise"])
_FORECAST_LISTS = frozenset(["will", "plan", "when", "modal"])
_FIRM_WORDS = ("will", "'ll", "shall", "projected", "projection", "projections")


class Claims(NamedTuple):
    forward_looking: bool
    promotional: bool
    hedged: bool
    statement: Statement | None
    doubts: list[Doubt]


class ListedPraise(NamedTuple):
    cue: Mark | None
    reason: DoubtReason
    features: Features


NO_CLAIMS = Claims(False, False, False, None, [])


def read_claims(sentence: Sentence, content_type: str, wording: Wording) -> Claims:
    if sentence.is_question:
        return NO_CLAIMS
    commercial = is_commercial(sentence, content_type)
    forecast = None if _FORECAST_LISTS.isdisjoint(sentence.marks) else _forecast(sentence)
    hedge = _hedge(sentence) if "hedge" in sentence.marks or "soft_hedge" in sentence.marks else None
    if not (commercial or forecast or hedge or "reporting" in sentence.marks):
        return NO_CLAIMS
    has_figure = "figure" in sentence.marks
    doubts = []

    praise = _praise(sentence, content_type, wording) if commercial else None
    if praise:
        doubts.append(praise)
    if forecast and commercial and not hedge and "source" not in sentence.marks:
        outcome = "measure" in sentence.marks or "superlative" in sentence.marks
        is_firm = sentence.words[forecast.start] in _FIRM_WORDS and "condition" not in sentence.marks
        if is_firm and (outcome or has_figure or praise):
            doubts.append(_doubt(sentence, forecast, "projection", 0.45 + 0.2 * has_figure + 0.15 * outcome))
    if hedge and (forecast or has_figure or commercial):
        doubts.append(_doubt(sentence, hedge, "hedge", 0.3 + 0.1 * has_figure + 0.1 * bool(forecast)))

    statement: Statement | None = None
    if hedge:
        statement = "hedged"
    elif forecast:
        statement = "guided"
    elif "reporting" in sentence.marks and (has_figure or "measure" in sentence.marks):
        statement = "reported"
    return Claims(bool(forecast), bool(praise), bool(hedge), statement, doubts)


def is_commercial(sentence: Sentence, content_type: str) -> bool:
    return (
        content_type in _SELLING_TYPES
        or "offering" in sentence.marks
        or ("superlative" in sentence.marks and ("our" in sentence.words or "us" in sentence.words))
    )


def _forecast(sentence: Sentence) -> Mark | None:
    for mark in sentence.all("will"):
        addressed = sentence.words[max(mark.start - 1, 0)] == "you"
        if not addressed and not sentence.after("ceremony", mark, 3) and not sentence.after("speaking", mark, 2):
            return mark
    for mark in sentence.all("plan"):
        if sentence.words[mark.start] == "on" and sentence.negated(mark, 1):
            continue  # "not on track"
        if {"was", "were", "had", "than", "you", "your"}.isdisjoint(
            sentence.words[max(mark.start - 2, 0) : mark.start]
        ):
            return mark
    if not sentence.first_person and "you" in sentence.words:
        return None
    if (future := sentence.labelled("when", "future")) and "leaning" in sentence.marks:
        return sentence.marks["leaning"][0]
    if future and sentence.first_person and "reporting" not in sentence.marks and "measure" in sentence.marks:
        return future[0]
    for mark in sentence.all("modal"):
        if sentence.before("measure", mark, 5) or sentence.after("move", mark, 3):
            return mark
    return None


def _hedge(sentence: Sentence) -> Mark | None:
    for mark in sentence.all("hedge"):
        is_month = sentence.words[mark.start] == "may" and sentence.near("figure", mark, 1)
        if not is_month:
            return mark
    return sentence.marks["soft_hedge"][0] if sentence.count("soft_hedge") >= 2 else None


def _praise(sentence: Sentence, content_type: str, wording: Wording) -> Doubt | None:
    """Praise with nothing in the sentence that a reader could check."""
    if "source" in sentence.marks or (_PRAISE_LISTS.isdisjoint(sentence.marks) and not wording.praises):
        return None
    rules = apply_praise_rules(sentence, content_type)
    margin = wording.margin("promotional", rules.features)
    if margin < 0:
        return None
    cue = rules.cue or wording.telling_word("promotional")
    if sentence.negated(cue, 2):
        return None
    return _doubt(sentence, cue, rules.reason, 0.45 + 0.2 * sureness(margin) + 0.25 * rules.features["rule strength"])


def apply_praise_rules(sentence: Sentence, content_type: str) -> ListedPraise:
    best: tuple[float, Mark, DoubtReason] | None = None
    score = 0.0
    grades: tuple[tuple[str, float, DoubtReason], ...] = (
        ("superlative", 1.3, "superlative"),
        ("hype", 1.0, "praise"),
        ("praise", 0.42, "praise"),
        ("faint_praise", 0.24, "praise"),
    )
    for tag, weight, reason in grades:
        for mark in sentence.all(tag):
            is_aside = sentence.words[mark.start] == "well" and (
                mark.start < 2 or sentence.words[mark.start - 1] == ","
            )
            if not is_aside and not sentence.negated(mark, 2):
                score += weight + (0.4 if sentence.before("intense", mark, 1) else 0)
                best = best or (weight, mark, reason)
    if best is None:
        return ListedPraise(None, "praise", {"rule strength": 0.0})
    # Praise counts for more when it is of oneself, or of a result that has no figure beside it.
    of_oneself = sentence.first_person or content_type == "pitch_deck"
    score += 0.25 * of_oneself + 0.25 * bool(sentence.after("measure", best[1], 2))
    # A sentence that admits trouble is no puff.
    score -= 0.3 * ("trouble" in sentence.marks or "grave" in sentence.marks) * ("concession" not in sentence.marks)
    if "figure" in sentence.marks:
        score -= 0.9 if content_type == "quarterly_report" else 0.25
    if not sentence.first_person and ("you" in sentence.words or "your" in sentence.words):
        score -= 0.4
    score = max(score, 0)
    return ListedPraise(best[1], best[2], {"rule strength": score / (score + 1.2)})


def _doubt(sentence: Sentence, mark: Mark, reason: DoubtReason, strength: float) -> Doubt:
    span, cue = sentence.locate(mark)
    return {"span": span, "cue": cue, "reason": reason, "strength": round(strength, 3)}
