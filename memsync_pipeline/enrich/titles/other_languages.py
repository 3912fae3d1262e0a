"""Titles in languages that the models do not know: a phrase is true of the memories that have its words."""

import numpy as np

from memsync_pipeline.enrich.titles.groups import Candidate, TitleSample, usual
from memsync_pipeline.enrich.titles.phrases import (
    Phrase,
    commonest,
    drops_a_negation,
    in_prose,
    is_unspaced,
    may_be_noun,
)

SHORTLIST, FINALISTS = 40, 8
CONTRAST = 1.2
LENGTH_BONUS = 0.35
LONE_WORD = 0.25
"""What one word loses as the title of many memories. With no tagger to ask, it is as likely a verb or an adjective."""
MANY = 8
TERSE, REQUEST = 6, 15
"""A text of so few words is about its verb or adjective, and a request about the verb that opens it."""


def other_candidates(own: TitleSample, others: TitleSample, language: str) -> list[Candidate]:
    if not (phrases := commonest(own.texts, language, SHORTLIST)):
        return []
    columns = {word: column for column, word in enumerate({word: 0 for phrase in phrases for word in phrase.key})}
    keys = [(word,) for word in columns]
    said, elsewhere = own.says(keys), usual(others.says(keys))
    telling = np.maximum(said.mean(axis=0) - elsewhere, 0.01) ** 2
    longer = [({*phrase.key}, len(phrase.texts)) for phrase in phrases if len(phrase.key) > 1]
    scored = []
    for phrase in phrases:
        # A word that mostly comes within one phrase is a fragment of it, as "mise" is of "mise à jour".
        parts = {*phrase.key}
        if any(parts < other and uses >= 0.7 * len(phrase.texts) for other, uses in longer):
            continue
        its = np.array([columns[word] for word in phrase.key])
        covers = said[:, its] @ (telling[its] / telling[its].sum())
        whole = len(phrase.texts) / len(own.texts)
        # Few may have the whole phrase, and the rest its opposite: "works well", "never works".
        covers *= min(5 * whole * len(covers) / max(covers.sum(), 1e-9), 1)
        bonus = LENGTH_BONUS * min(whole / 0.2, 1)
        if is_unspaced(phrase.key):
            bonus *= 0.4 * (len(phrase.key[0]) >= 4)
        elif len(phrase.key) == 1:
            bonus = -LONE_WORD * (len(own.texts) >= MANY)
        score = covers.sum() / len(covers) + 0.3 * whole - CONTRAST * elsewhere[its].min() + bonus
        scored.append((float(score), phrase, covers))
    found = []
    for score, phrase, covers in sorted(scored, key=lambda each: -each[0])[:FINALISTS]:
        title = in_prose(phrase, own.texts)
        if not (drops_a_negation(title, own.texts, language) or _is_in_passing(title, phrase, own, language)):
            writers = own.writers_of(title, phrase.texts)
            found.append(Candidate(title, score, float(covers.sum() / len(covers)), writers, covers))
    return found


def _is_in_passing(title: str, phrase: Phrase, own: TitleSample, language: str) -> bool:
    """One word of longer texts that is no noun or name, as "faudrait" and "vraiment" are."""
    if len(phrase.key) > 1 or not title.islower():
        return False
    texts = [own.texts[place] for place in phrase.texts]
    short = sum(text.text.count(" ") < (REQUEST if text.lower.startswith(title) else TERSE) for text in texts)
    return 2 * short < len(texts) and not may_be_noun(title, texts, language)
