"""Give a scope's groups of memories titles that differ from each other, and that hold while they are true."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from memsync_pipeline.enrich.titles.english import english_candidates, is_vague, meaning
from memsync_pipeline.enrich.titles.groups import Candidate, Corpus, TitleSample, general_names
from memsync_pipeline.enrich.titles.other_languages import MANY, other_candidates
from memsync_pipeline.enrich.titles.phrases import Text, key_of, nouns_of, uses_of
from memsync_pipeline.enrich.topics.templates import (
    cleaned,
    find_templates,
    tenant_name,
    without_name,
    without_templates,
)
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.themes import UNNAMED, Name
from memsync_pipeline.text.embedders import Vectors
from memsync_pipeline.text.language import language_of

READ_LENGTH = 600
"""A text's opening says what it is about, and reading no further keeps the cost flat."""
SURELY_ENGLISH = 6
BACKGROUND = 60
TYPICAL = 5
MIN_FIT, MIN_MIXED_FIT = 0.42, 0.5
"""More is asked of a theme that no one topic fills, since its topics can be shown in its place."""
MIN_SCORE = 0.65
LEAST_IF_UNREAD, LEAST_IF_UNREAD_THEME = (0.42, 0.55), (0.33, 0.25)
"""Fit and score in other languages. A theme's topics are often synonyms, which its title only seems to miss."""
SECOND_BEST = 0.4
SYNONYMS, AKIN = 0.8, 0.65
KINSHIP = 0.25
"""What a title loses for being `AKIN` to a sibling's, or its area or subject."""
LOYALTY = 0.5
"""How much better a title must score than the one that a group has."""
RELUCTANCE = 0.25
"""And than is usually asked, to put a theme in the place of topics that have been shown instead of it."""
_ARTICLE = re.compile(r"\b(?:an?|the|this|my|our|his|her|their) (?:\w+ )?$")


class Namer:
    """Names groups of one scope's memories. It may use every word of those that it is given."""

    def __init__(
        self,
        memories: Sequence[Memory],
        sample: Sequence[Memory],
        tenant_id: str = "",
        *,
        shared_by: int,
        unread_by: int,
    ) -> None:
        """Titles are held against `sample`. One in an unread language needs `unread_by` writers.

        None holds a name from `tenant_id`.
        """
        self._sample = sample[:: len(sample) // BACKGROUND + 1]
        self._shared_by, self._unread_by = shared_by, unread_by
        everything = list({memory.memory_id: memory for memory in (*self._sample, *memories)}.values())
        self._places = {memory.memory_id: place for place, memory in enumerate(everything)}
        name = tenant_name(tenant_id)
        texts = [without_name(cleaned(memory.text[: 2 * READ_LENGTH]), name) for memory in everything]
        shown = len(self._sample)
        templates = find_templates([memory.user_id for memory in self._sample], texts[:shown])
        self._unread = " ".join(memory.text[:100] for memory in self._sample if not memory.assessed)
        # A few words cannot be placed, and pass for English. Among others that are not, they are not either.
        is_foreign = 3 * sum(not memory.assessed for memory in everything) > len(everything)
        self._texts = [
            Text(
                text[:READ_LENGTH],
                memory.user_id,
                [_subject(one, name) for one in memory.analysis.get("subjects", ())] if self._may_mark(memory) else (),
                memory.assessed and not (is_foreign and text.count(" ") < SURELY_ENGLISH),
            )
            for memory, text in zip(everything, without_templates(texts, templates), strict=True)
        ]
        self._corpus = Corpus(self._texts)

    def name(
        self,
        members: Sequence[Memory],
        taken: Collection[str],
        siblings: Collection[str],
        earlier: str,
        *,
        least: tuple[float, float] | None = None,
        was_split: bool = False,
    ) -> Name:
        """`taken` are all other groups' titles, and `earlier` this one's so far. `least` is a lower fit and score."""
        if not members:
            return UNNAMED
        own = self._group(members)
        ranked = self._candidates(members, own, earlier)
        ranked = [candidate for candidate in ranked if own.is_english or candidate.shared_by >= self._unread_by]
        topics = Counter(memory.topic_id for memory in members)
        is_mixed = max(topics.values()) < 0.75 * len(members)
        if own.is_english:
            least_fit, least_score = MIN_MIXED_FIT if is_mixed else MIN_FIT, MIN_SCORE
        else:
            least_fit, least_score = LEAST_IF_UNREAD_THEME if len(topics) > 1 else LEAST_IF_UNREAD
        if least:
            least_fit, least_score = min(least_fit, least[0]), min(least_score, least[1])
        elif was_split:
            least_score += RELUCTANCE
        # Of a few memories, two that happen to share a word are a large part.
        least_fit += 0.4 / max(len(members), 3) * (len(members) < 12)
        # Where another group has taken the one good title, the next best is mostly wrong.
        least_score = max([least_score, *(candidate.score - SECOND_BEST for candidate in ranked[:1])])
        true = [
            candidate
            for candidate in ranked
            if (
                candidate.fit >= 0.5 * least_fit
                if candidate.title == earlier
                else candidate.fit >= least_fit and candidate.score >= least_score
            )
        ]
        true = [
            candidate for candidate in true if candidate.title == earlier or not _overlaps(candidate.title, siblings)
        ]
        if not (true := _distinct(true, [title for title in taken if title], earlier, own.is_english)):
            return UNNAMED._replace(typical=_typical(members, own, None)[:1]) if least else UNNAMED
        akin = [own.is_english and _is_akin(candidate.title, siblings) for candidate in true]
        merits = [c.score + (LOYALTY if c.title == earlier else -KINSHIP * a) for c, a in zip(true, akin, strict=True)]
        best = true[merits.index(max(merits))]
        # The next best would be worse still.
        if own.is_english and not least and len(members) >= MANY and best.title != earlier and is_vague(best.title):
            return UNNAMED
        # Where the best title is too few users', a plainer one is better than none.
        plain = [c for c in (*true, *ranked) if c.fit >= least_fit and c.shared_by >= self._shared_by]
        shared, writers = (plain[0].title, plain[0].shared_by) if plain else ("", 0)
        article = own.is_english and _takes_article(best.title, own)
        typical = _typical(members, own, best)
        return Name(best.title, best.shared_by, shared, round(best.fit, 2), typical, article, writers)

    def labelled(self, members: Sequence[Memory], label: str) -> Name:
        return Name(label, 0, "", 1.0, _typical(members, self._group(members), None)) if members else UNNAMED

    def _candidates(self, members: Sequence[Memory], own: TitleSample, earlier: str) -> list[Candidate]:
        """Best first."""
        topics = {memory.topic_id for memory in members}
        others = self._group([memory for memory in self._sample if memory.topic_id not in topics])
        if not own.is_english:
            found = other_candidates(own, others, self._language(members))
        else:
            found = english_candidates(own, others, earlier)
        ranked = sorted(found, key=lambda candidate: (-round(candidate.score, 4), candidate.title))
        return _with_earlier(ranked, earlier, own)

    def _may_mark(self, memory: Memory) -> bool:
        """An English title needs only one writer, so a guarded scope takes none from words that were not read."""
        return memory.assessed or not self._unread_by

    def _language(self, members: Sequence[Memory]) -> str:
        unread = " ".join(memory.text[:200] for memory in members if not memory.assessed)
        return language_of(unread if len(unread) > 200 else f"{unread} {self._unread}")

    def _group(self, members: Sequence[Memory]) -> TitleSample:
        return TitleSample(self._corpus, [self._places[memory.memory_id] for memory in members])


def _subject(marked: str, name: re.Pattern[str] | None) -> str:
    return name.sub("", marked) if name else marked


def _with_earlier(ranked: list[Candidate], earlier: str, group: TitleSample) -> list[Candidate]:
    """A title stays in the running, in its spelling, while memories still have its words."""
    key = key_of(earlier)
    if not earlier or any(key_of(candidate.title) == key for candidate in ranked):
        return [c._replace(title=earlier) if earlier and key_of(c.title) == key else c for c in ranked]
    covers = group.says([key])[:, 0]
    users = {text.user_id for text in group.texts if earlier.lower() in text.lower}
    score = (ranked[0].score if ranked else 0) - LOYALTY + covers.mean() - 0.2
    return [*ranked, Candidate(earlier, float(score), float(covers.mean()), len(users), covers)] if users else ranked


def _takes_article(title: str, group: TitleSample) -> bool:
    if title.istitle() or title.endswith(("s", "ing")):
        return False
    uses = [_ARTICLE.search(t.lower, max(start - 40, 0), start) for t in group.texts for start in uses_of(title, t)]
    return sum(map(bool, uses)) > max(0.7 * len(uses), 1)


def _distinct(candidates: list[Candidate], taken: list[str], earlier: str, by_meaning: bool) -> list[Candidate]:
    """Without those that have another title's words, or mean the same: "odor" beside "odour"."""
    used = {nouns_of(title) for title in taken}
    candidates = [candidate for candidate in candidates if nouns_of(candidate.title) not in used]
    if not (candidates and taken and by_meaning):
        return candidates
    lengths = np.equal.outer([c.title.count(" ") for c in candidates], [title.count(" ") for title in taken])
    vectors = np.array([meaning(candidate.title)[0] for candidate in candidates])
    alike = (vectors @ np.array([meaning(title)[0] for title in taken]).T) * lengths
    return [c for c, own in zip(candidates, alike.max(axis=1), strict=True) if own < SYNONYMS or c.title == earlier]


def _overlaps(title: str, siblings: Collection[str]) -> bool:
    """As "sleep" does with "sleep and stress", and "trials" with "clinical trials"."""
    return any(
        sibling in title.split(" and ") or title in (*sibling.split(" and "), sibling.rpartition(" ")[2])
        for sibling in siblings
    )


def _is_akin(title: str, siblings: Collection[str]) -> bool:
    names = general_names()
    own = names.numbers.get(key_of(title))
    for sibling in filter(None, siblings):
        other = names.numbers.get(key_of(sibling))
        if own is not None and other is not None and (own == names.area_of[other] or other == names.area_of[own]):
            return True
        if meaning(title)[0] @ meaning(sibling)[0] >= AKIN:
            return True
    return False


def _typical(members: Sequence[Memory], group: TitleSample, title: Candidate | None) -> list[int]:
    """Those nearest to the others that bear the title out, and that read well as a quote."""
    echoes: Vectors = (group.vectors @ group.vectors.sum(axis=0) - 1) / max(len(members) - 1, 1)
    merits = echoes / max(float(echoes.max()), 0.1) + (title.covers if title else 0)
    for place, (memory, text) in enumerate(zip(members, group.texts, strict=True)):
        length = len(memory.text[:READ_LENGTH])
        noise = 1 - len(text.text) / max(length, 1)
        merits[place] += 0.3 * min(length / 50, 1) - 0.4 * length / READ_LENGTH - noise + 0.1 * memory.importance
    order = sorted(range(len(members)), key=lambda place: (-round(float(merits[place]), 3), members[place].memory_id))
    # One that is far less typical than the first may be in the group by accident.
    near = [place for place in order if merits[place] >= merits[order[0]] - 0.8]
    return [members[place].memory_id for place in near[:TYPICAL]]
