"""Give a scope's groups of memories titles that differ from each other, and that hold while they are true."""

from collections.abc import Collection, Sequence

from memsync_pipeline.enrich.titles.choice import Candidate, Group, candidates
from memsync_pipeline.enrich.titles.phrases import Text, key_of
from memsync_pipeline.enrich.topics.templates import cleaned, find_templates, without_templates
from memsync_pipeline.model.evidence import Memory
from memsync_pipeline.model.themes import UNNAMED, Name
from memsync_pipeline.text.embedders import Vectors, embed
from memsync_pipeline.text.language import language_of

READ_LENGTH = 600
"""A text's opening says what it is about, and reading no further keeps the cost flat."""
SURELY_ENGLISH = 6
BACKGROUND = 60
TYPICAL = 5
MIN_FIT, MIN_THEME_FIT = 0.4, 0.1
"""A theme is too large to leave without a title, and its topics stand beside it to say the rest."""
MIN_SCORE, SECOND_BEST = 0.55, 0.45
LOYALTY = 0.4
"""How much better a title must score than the one that a group has."""


class Namer:
    """Names groups of one scope's memories. It may use every word of those that it is given."""

    def __init__(self, memories: Sequence[Memory], sample: Sequence[Memory], *, shared_by: int, guarded: bool) -> None:
        """Titles are held against `sample`. When `guarded`, one in an unread language must be `shared_by` users."""
        self._sample = sample[:: len(sample) // BACKGROUND + 1]
        self._shared_by, self._guarded = shared_by, guarded
        everything = list({memory.memory_id: memory for memory in (*self._sample, *memories)}.values())
        self._places = {memory.memory_id: place for place, memory in enumerate(everything)}
        texts = [cleaned(memory.text[: 2 * READ_LENGTH]) for memory in everything]
        shown = len(self._sample)
        templates = find_templates([memory.user_id for memory in self._sample], texts[:shown])
        self._unread = " ".join(memory.text[:100] for memory in self._sample if not memory.assessed)
        # A few words cannot be placed, and pass for English. Among others that are not, they are not either.
        is_foreign = 3 * sum(not memory.assessed for memory in everything) > len(everything)
        self._texts = [
            Text(
                text[:READ_LENGTH],
                memory.user_id,
                memory.analysis.get("subjects", ()),
                memory.assessed and not (is_foreign and text.count(" ") < SURELY_ENGLISH),
            )
            for memory, text in zip(everything, without_templates(texts, templates), strict=True)
        ]
        self._vectors = embed([text.text for text in self._texts])

    def name(self, members: Sequence[Memory], taken: Collection[str], earlier: str = "", *, is_theme: bool) -> Name:
        """`taken` are other groups' titles, and `earlier` is the one that this group has had."""
        if not members:
            return UNNAMED
        own = self._group(members)
        used = {frozenset(key_of(title)) for title in taken}
        least_writers = self._shared_by if self._guarded and not own.is_english else 0
        ranked = self._candidates(members, is_theme)
        free = [
            candidate
            for candidate in ranked
            if frozenset(key_of(candidate.title)) not in used and candidate.shared_by >= least_writers
        ]
        least = MIN_THEME_FIT if is_theme else MIN_FIT
        true = [c for c in free if c.fit >= (0.75 * least if c.title == earlier else least)]
        if not is_theme:
            # Where another group has taken the one good title, the next best is mostly wrong.
            true = [c for c in true if c.score >= max(MIN_SCORE, ranked[0].score - SECOND_BEST) or c.title == earlier]
        if not true:
            return UNNAMED
        best = max(true, key=lambda candidate: candidate.score + LOYALTY * (candidate.title == earlier))
        shared = next((candidate.title for candidate in true if candidate.shared_by >= self._shared_by), "")
        return Name(best.title, best.shared_by, shared, round(best.fit, 2), _typical(members, own, best))

    def labelled(self, members: Sequence[Memory], label: str) -> Name:
        return Name(label, 0, "", 1.0, _typical(members, self._group(members), None)) if members else UNNAMED

    def _candidates(self, members: Sequence[Memory], is_theme: bool) -> list[Candidate]:
        topics = {memory.topic_id for memory in members}
        others = [memory for memory in self._sample if memory.topic_id not in topics]
        return candidates(self._group(members), self._group(others), self._language(members), is_theme=is_theme)

    def _language(self, members: Sequence[Memory]) -> str:
        unread = " ".join(memory.text[:200] for memory in members if not memory.assessed)
        return language_of(unread if len(unread) > 200 else f"{unread} {self._unread}")

    def _group(self, members: Sequence[Memory]) -> Group:
        places = [self._places[memory.memory_id] for memory in members]
        return Group([self._texts[place] for place in places], self._vectors[places])


def _typical(members: Sequence[Memory], group: Group, title: Candidate | None) -> list[int]:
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
